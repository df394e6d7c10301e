"use strict";
// The page's scripts run as one, in the order that page.py lists them.
// Posts, names and answers reach the page only as text nodes, never as markup.

function element(tag, ...children) {
  const [name, className] = tag.split(".");
  const made = document.createElement(name);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const count = (number) => number.toLocaleString("en");
const bytesOf = (base64) => Uint8Array.from(atob(base64), (each) => each.charCodeAt(0));

function button(text, onclick) {
  return Object.assign(element("button", text), { type: "button", onclick });
}

// For page.css, which says where each kind of cell may wrap.
function markCells(root) {
  const NUMBER = /^[-+]?[\d,.]+%?( \[.*\])?[†*]*$|^\w+, p[<=][\d.]+$/;
  for (const cell of all("td", root)) {
    cell.classList.toggle("number", NUMBER.test(cell.textContent));
    cell.classList.toggle("long", /\S{19}/.test(cell.textContent));
  }
  return root;
}

const tableRow = (cells, tag = "td") =>
  markCells(element("tr", ...cells.map((cell) => element(tag, cell))));

// Without a place in the tab order, the keyboard could not scroll it.
function scrollable(box, title) {
  return Object.assign(box, { tabIndex: 0, role: "group", ariaLabel: title });
}

// Appends a few items to the container at a time. Gives their count, and a button for more.
function showMore(container, items, draw, atATime) {
  const status = Object.assign(element("span.note"), { role: "status" });
  const more = Object.assign(button("Show more", showNext), { className: "more" });
  let shown = 0;
  function showNext(event) {
    const added = items.slice(shown, shown + atATime).map(draw);
    container.append(...added);
    shown += added.length;
    status.textContent = shown < items.length ? `Showing ${count(shown)} of ${count(items.length)}. ` : "";
    more.hidden = shown === items.length;
    if (event) Object.assign(added[0], { tabIndex: -1 }).focus(); // or the keyboard would skip them
  }
  showNext();
  return element("p", status, more);
}
