// Answer by keyboard. A key that does nothing says so.
"use strict";

// Return the Latin letter or the digit that a key stands for, or else its own character.
function keyOf({ key, code, shiftKey }) {
  if (/^[a-z0-9]$/i.test(key)) return key.toLowerCase();
  // The top row of AZERTY has signs and accents where its digits are.
  if (/^Digit/.test(code) && !shiftKey) return code.at(-1);
  // Other scripts go by the key's place. Signs do not, since Dvorak has some in letters' places.
  const isOtherScript = /^[\p{L}\p{M}]+$/u.test(key) && !/\p{Script=Latin}/u.test(key);
  return isOtherScript && /^Key/.test(code) ? code.at(-1).toLowerCase() : key;
}

function buttonFor(key) {
  const buttons = [...document.querySelectorAll("button[aria-keyshortcuts]")];
  return buttons.find((button) => button.getAttribute("aria-keyshortcuts") === key);
}

function isTyping(target) {
  if (target.id !== "search") return target.matches("input, textarea");
  return target.value !== "";
}

addEventListener("keydown", (event) => {
  const isCharacter = event.key && !/^([A-Z]\w+| )$/.test(event.key); // unlike "Tab" or "F5"
  if (!isCharacter || !document.body?.classList.contains("desk") || isTyping(event.target)) return;
  const key = keyOf(event);
  if (event.ctrlKey || event.metaKey || event.altKey) {
    if (key === "z" && !event.altKey && !event.shiftKey) {
      event.preventDefault();
      if (!event.repeat) undo();
    }
    return;
  }
  const button = buttonFor(key);
  if (button) {
    event.preventDefault();
    if (!event.repeat) button.click();
  } else if (byId("search")) {
    byId("search").focus(); // which then gets the character
  } else if (jobs.length && buttonFor("Control+z")) {
    typedAhead += event.key; // an undo is bringing a record back, whose class is typed
  } else if (byId("answer")) {
    hint(`${key.toUpperCase()} is no key for this question.`);
  } else {
    hint("That was not used: there is no record to answer.");
  }
});
