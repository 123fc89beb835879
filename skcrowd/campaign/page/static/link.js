// Post the secret of a private link, which saves pasting it, and keep it out of the history.
"use strict";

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

addEventListener("DOMContentLoaded", enter);
addEventListener("hashchange", enter);
