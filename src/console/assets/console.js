// Conveniences only: every page works without them.
"use strict";

// On a narrow screen each row becomes a card, whose cells carry their column's name.
function labelled(content) {
  for (const table of content?.querySelectorAll("table:not(:has(thead select))") ?? []) {
    const names = [...table.tHead.rows[0].cells].map((heading) => heading.textContent);
    if (names.length <= 2) continue;
    table.classList.add("labelled");
    for (const cell of table.querySelectorAll("td:not([colspan])")) cell.dataset.label = names[cell.cellIndex];
  }
  return content;
}

async function contentOf(url) {
  const response = await fetch(url);
  if (!response.ok || response.redirected) return null;
  return labelled(new DOMParser().parseFromString(await response.text(), "text/html").getElementById("content"));
}

function isInUse(content) {
  return document.hidden || content.contains(document.activeElement) || !getSelection().isCollapsed ||
    content.querySelector("input:checked, details[open]") !== null;
}

async function keepLive() {
  const content = document.getElementById("content");
  for (let mark; (mark = content?.querySelector("[data-live]")); ) {
    await new Promise((resume) => setTimeout(resume, 1000 * mark.dataset.live));
    if (isInUse(content)) continue;
    const fresh = await contentOf(location.href).catch(() => null);
    if (!fresh || isInUse(content) || fresh.isEqualNode(content)) continue;
    const scrolls = [...content.querySelectorAll(".scroll")].map((box) => box.scrollLeft);
    content.replaceChildren(...fresh.childNodes);
    content.querySelectorAll(".scroll").forEach((box, index) => (box.scrollLeft = scrolls[index] ?? 0));
  }
}

// The server searches a stretch of the journal at a time. This goes on until a page is full.
async function searchOn() {
  for (let mark; (mark = document.querySelector("[data-search-on]")); ) {
    const rows = document.querySelector("#found tbody");
    if (rows.children.length >= mark.dataset.searchOn) return mark.remove();
    const older = await contentOf(document.querySelector("#further [rel=next]").href);
    if (!older) return;
    rows.append(...older.querySelector("#found tbody").children);
    document.getElementById("further").replaceWith(older.querySelector("#further"));
  }
}

addEventListener("click", (event) => {
  const question = event.target.closest("[data-confirm]")?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
  // Unlike the link, this keeps what was typed into the form.
  if (event.target.closest("[data-back]") && history.length > 1) {
    event.preventDefault();
    history.back();
  }
});

// A double click sends a form once. A page that the browser goes back to starts afresh.
let sent = new WeakSet();
addEventListener("pageshow", () => (sent = new WeakSet()));
addEventListener("submit", (event) => {
  if (sent.has(event.target)) event.preventDefault();
  if (event.target.method === "post") sent.add(event.target);
});

addEventListener("change", ({ target }) => {
  if (target.matches("[data-all]")) {
    target.form.querySelectorAll("[name=id]").forEach((box) => (box.checked = target.checked));
  }
});

for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    const zone = document.querySelector("form.drop");
    if (!zone || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.toggle("over", type === "dragover");
    if (type !== "drop") return;
    zone.file.files = event.dataTransfer.files;
    zone.file.setCustomValidity(zone.file.files.length > 1 ? zone.dataset.oneFile : "");
    zone.requestSubmit();
    zone.file.addEventListener("change", () => zone.file.setCustomValidity(""), { once: true });
  });
}

labelled(document.getElementById("content"));
keepLive();
searchOn();
