// Send answers and undos one at a time, in their order, until each is stored.
// The next page takes this one's place without a load, so no key falls between two pages.
"use strict";

// All in milliseconds.
const TOO_SOON = 250; // to have read a record, so that a key was meant for the last one
const SLOW = 1500; // for a save, after which the page says that it is waiting
const HUNG = 10000; // after which a request is given up, and sent again
const RETRY = 2000;
const HINT_STAYS = 4000;

const jobs = []; // the first is on its way
let shownAt = 0;
let isFailing = false;
let refreshTimer;
let lookup = null; // drops the reply to a request for a fresh page, if one is on its way

function byId(id) {
  return document.getElementById(id);
}

function hint(text) {
  byId("hint").textContent = text;
  const fading = { opacity: [1, 1, 0], offset: [0, 0.9, 1] };
  byId("hint").animate(fading, { duration: HINT_STAYS, fill: "forwards" });
}

function reportConnection(text) {
  byId("connection").textContent = text;
  byId("connection").classList.toggle("failing", isFailing);
}

// Return whether the record on the page can be answered, and say why if it cannot.
function mayAnswer() {
  if (jobs.length) {
    hint("That was not used: the page is still saving.");
  } else if (performance.now() - shownAt < TOO_SOON) {
    hint("That was not used: this record had only just appeared.");
  } else {
    return true;
  }
  return false;
}

function answer(button) {
  if (mayAnswer()) add({ form: "answer", button });
}

// An undo waits its turn and takes its form from the page of that moment, so it undoes what came
// before it.
function undo() {
  if (isFailing && jobs.at(-1)?.form === "undo") {
    hint("That was not used: an undo is already waiting to be sent.");
  } else {
    add({ form: "undo" });
  }
}

function add(job) {
  stopRefreshing();
  byId("hint").textContent = "";
  dispatchEvent(new Event("sending"));
  jobs.push(job);
  if (jobs.length === 1) work();
}

async function work() {
  document.documentElement.classList.add("is-sending");
  while (jobs.length) {
    const form = byId(jobs[0].form);
    if (!form) {
      hint("There is no answer to take back here.");
      jobs.length = 0;
      break;
    }
    const reply = await deliver(form, jobs[0].button);
    jobs.shift();
    // An undo that waited for a refused answer would take back the one before.
    if (!reply.ok) jobs.length = 0;
    show(reply);
    // As without the script, Back then stays on this site.
    history.pushState(null, "", reply.address);
  }
  document.documentElement.classList.remove("is-sending");
  refreshLater();
}

// Post a form until the server replies. It counts once, however often it arrives.
async function deliver(form, button) {
  const body = new URLSearchParams(new FormData(form));
  if (button?.name) body.set(button.name, button.value);
  const slowTimer = setTimeout(() => isFailing || reportConnection("Still saving…"), SLOW);
  while (true) {
    try {
      const options = { method: "POST", body, headers: { "X-Scripted": "1" } };
      const reply = await request(form.action, options);
      clearTimeout(slowTimer);
      isFailing = false;
      reportConnection("");
      return reply;
    } catch (error) {
      isFailing = true;
      reportConnection(`Not saved yet. ${error.message} Keep this page open: it keeps trying.`);
      await new Promise((resolve) => setTimeout(resolve, RETRY));
    }
  }
}

// Return one of our pages, or throw if asking again might bring one.
async function request(address, options) {
  const patience = new AbortController();
  const hungTimer = setTimeout(() => patience.abort(), HUNG);
  let response, text;
  try {
    response = await fetch(address, { ...options, signal: patience.signal });
    text = await response.text();
  } catch {
    throw new Error("The server cannot be reached.");
  } finally {
    clearTimeout(hungTimer);
  }
  const page = new DOMParser().parseFromString(text, "text/html");
  if (!page.getElementById("hints")) throw new Error("The server cannot be reached."); // a proxy's
  if (response.status >= 500) throw new Error(page.querySelector("[role=alert]").textContent);
  return { page, ok: response.ok, address: response.redirected ? response.url : location.href };
}

function show({ page }) {
  dispatchEvent(new Event("pageleave"));
  document.title = page.title;
  document.body.className = page.body.className;
  byId("page").replaceWith(page.getElementById("page"));
  begin();
}

function begin() {
  shownAt = performance.now();
  document.querySelector("main[autofocus]")?.focus();
  dispatchEvent(new Event("pagechange"));
}

function refreshLater() {
  const seconds = document.querySelector("[data-refresh]")?.dataset.refresh;
  if (seconds) refreshTimer = setTimeout(() => refresh(true), 1000 * seconds);
}

function stopRefreshing() {
  clearTimeout(refreshTimer);
  lookup?.abort();
}

// Show what the server has now. Somebody who is waiting may not have read the notice yet.
async function refresh(keepsNotice) {
  stopRefreshing();
  lookup = new AbortController();
  const { signal } = lookup;
  try {
    const reply = await request(location.href);
    if (signal.aborted) return;
    const notice = document.querySelector(".notice");
    if (keepsNotice && notice) reply.page.querySelector("header")?.after(notice);
    reportConnection("");
    if (!keepsNotice || wording(reply.page) !== wording(document)) show(reply);
  } catch (error) {
    if (signal.aborted) return;
    reportConnection(error.message);
  }
  refreshLater();
}

function wording(page) {
  return page.getElementById("page").textContent.replace(/\s+/g, "");
}

function comeBack() {
  if (!document.body.classList.contains("desk") || jobs.length) return;
  document.querySelector(".notice")?.remove();
  refresh(false);
}

addEventListener("DOMContentLoaded", () => {
  begin();
  refreshLater();
});
addEventListener("popstate", comeBack);
addEventListener("pageshow", (event) => event.persisted && comeBack());
addEventListener("beforeunload", (event) => jobs.length && event.preventDefault());

addEventListener("click", (event) => {
  const button = event.target.closest("button[form=answer], button[form=undo]");
  if (!button) return;
  event.preventDefault();
  if (event.detail > 1) {
    hint("A double click counts once.");
  } else if (button.getAttribute("form") === "undo") {
    undo();
  } else {
    answer(button);
  }
});
