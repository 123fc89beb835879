// Find one of many classes by typing a part of its name.
"use strict";

let classes = []; // every class's button, with its name as it is compared
let matches = []; // the buttons that are listed, the best first
let chosen = -1; // the place among them of the one that Enter answers with
let typedAhead = ""; // during a save. It is kept, or half a name would choose another class

function folded(text) {
  return text.normalize("NFD").replace(/[\u0300-\u036f]/g, "").toLowerCase().trim();
}

// Return how well a name fits what was typed: 0 is best, and Infinity is not at all.
function distance({ button, name }, typed, query) {
  if (button.textContent === typed) return 0;
  if (name === query) return 1;
  if (name.startsWith(query)) return 2;
  const words = query.split(/\s+/);
  if (words.every((word) => ` ${name}`.includes(` ${word}`))) return 3;
  return words.every((word) => name.includes(word)) ? 4 : Infinity;
}

function narrow() {
  const typed = byId("search").value.trim();
  const query = folded(typed);
  matches = classes
    .map((each) => ({ button: each.button, distance: distance(each, typed, query) }))
    .filter((each) => each.distance < Infinity)
    .sort((one, other) => one.distance - other.distance)
    .map((each) => each.button);
  byId("classes").replaceChildren(...matches);
  byId("classes").scrollTop = 0;
  choose(query && matches.length ? 0 : -1);
}

function choose(place) {
  classes.forEach(({ button }) => button.classList.remove("chosen"));
  chosen = place;
  const button = matches[chosen];
  button?.classList.add("chosen");
  button?.scrollIntoView({ block: "nearest" });
  const count = `${matches.length.toLocaleString("en")} of ${classes.length.toLocaleString("en")}`;
  byId("found").textContent = `${count} classes${button ? `. Enter: ${button.textContent}` : ""}`;
}

addEventListener("pagechange", () => {
  const [field, typed] = [byId("search"), typedAhead];
  typedAhead = "";
  if (!field) return;
  // The list keeps its height as it is narrowed, so that the record does not jump.
  byId("classes").style.height = `${byId("classes").offsetHeight}px`;
  matches = [...byId("classes").children];
  classes = matches.map((button) => ({ button, name: folded(button.textContent) }));
  chosen = -1;
  field.hidden = false;
  // On a phone, the keyboard would cover a record that has not been read.
  if (typed || !matchMedia("(hover: none)").matches) field.focus();
  field.value = typed;
  if (typed) narrow();
});

addEventListener("input", (event) => event.target.id === "search" && narrow());

addEventListener("sending", () => {
  typedAhead = "";
  if (byId("search")) byId("search").value = "";
});
addEventListener("pageleave", () => (typedAhead = byId("search")?.value ?? typedAhead));

addEventListener("keydown", (event) => {
  if (event.target.id !== "search" || event.isComposing) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const pages = { PageDown: 1, PageUp: -1 }[event.key];
  if (step && matches.length) {
    event.preventDefault();
    choose(Math.min(Math.max(chosen + step, 0), matches.length - 1));
  } else if (pages) {
    // The field has the focus, and the record must still scroll.
    const record = document.querySelector("main");
    record.scrollBy(0, 0.8 * pages * record.clientHeight);
  } else if (event.key === "Enter" && !event.repeat) {
    if (matches[chosen]) answer(matches[chosen]);
    else hint(matches.length ? "Type a part of a class's name first." : "No class has that name.");
  }
});
