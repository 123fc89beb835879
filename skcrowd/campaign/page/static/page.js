// The page works without this. It adds the keys, and saves pasting a link's secret.
"use strict";

// Milliseconds in which nobody has read a record, so that a click was meant for the last one.
const TOO_SOON = 250;
const shown = performance.now();

function enter() {
  const field = document.querySelector("[name=secret]");
  if (field && location.hash.length > 1) {
    field.value = location.hash.slice(1);
    history.replaceState(null, "", location.pathname);
    field.form.submit();
  } else if (/^#[\w-]{32}$/.test(location.hash)) {
    history.replaceState(null, "", location.pathname);
  }
}
enter();
addEventListener("hashchange", enter);

addEventListener("click", (event) => {
  const isStray = event.detail > 1 || performance.now() - shown < TOO_SOON;
  if (isStray && event.target.closest(".answers button")) event.preventDefault();
});

addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const buttons = [...document.querySelectorAll("button[aria-keyshortcuts]")];
  buttons.find((each) => each.getAttribute("aria-keyshortcuts") === event.key.toLowerCase())?.click();
});
