// The buttons that copy or download a table or a figure.

const PIXELS_AN_INCH = 300;

// The name ends in a hash of the content, as two titles may differ only in what a name cannot hold.
async function download(title, ending, blob) {
  const name = title.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-").replace(/^-|-$/g, "");
  const hash = new Uint8Array(await blob.arrayBuffer()).reduce((sum, byte) => Math.imul(sum ^ byte, 16777619) >>> 0, 1);
  const href = URL.createObjectURL(blob);
  Object.assign(element("a"), { href, download: `${name.slice(0, 70)}-${hash.toString(36)}.${ending}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function savingBar(title, ...controls) {
  return Object.assign(element("div.saving", ...controls), { role: "group", ariaLabel: `Save ${title}` });
}

// Excel takes a CSV file for UTF-8 only if it starts with the byte-order mark.
const FILES = { CSV: ["csv", "\ufeff"], Markdown: ["md", ""], LaTeX: ["tex", ""] };

// `table` has every row, where the page may show only the first few. Its `written` has its other formats.
function tableButtons(table) {
  const choice = element("select", ...["CSV", ...Object.keys(table.written ?? {})].map((name) => new Option(name)));
  const text = () => table.written?.[choice.value] ?? asCsv(table);
  const status = Object.assign(element("span"), { role: "status" });
  choice.ariaLabel = "Format";
  async function copy() {
    try {
      await navigator.clipboard.writeText(text());
      status.textContent = `Copied as ${choice.value}.`;
    } catch {
      status.textContent = "This browser does not let the page copy. Use Download.";
    }
  }
  function save() {
    const [ending, start] = FILES[choice.value];
    download(table.title, ending, new Blob([start, text()]));
  }
  return savingBar(table.title, choice, button("Copy", copy), button("Download", save), status);
}

// From `src`, which is the drawing for a page, even while a phone shows the narrow one.
function figureButtons(title, { src }) {
  function saveSvg() {
    download(title, "svg", new Blob([bytesOf(src.split(",")[1])], { type: "image/svg+xml" }));
  }
  async function savePng() {
    const image = Object.assign(new Image(), { src });
    await image.decode();
    const [width, height] = [image.width, image.height].map((side) => (side * PIXELS_AN_INCH) / 96);
    const canvas = Object.assign(element("canvas"), { width, height });
    canvas.getContext("2d").drawImage(image, 0, 0, width, height);
    canvas.toBlob((blob) => download(title, "png", blob));
  }
  return savingBar(title, button("Download SVG", saveSvg), button("Download PNG", savePng));
}

for (const block of all(".table")) {
  const texts = (selector, root = block) => all(selector, root).map((each) => each.textContent);
  const { title, written } = block.dataset;
  const rows = all("tbody tr", block).map((row) => texts("td", row));
  scrollable(markCells(block).querySelector(".scroll"), title);
  block.append(tableButtons({ title, headers: texts("th"), rows, notes: texts(".note"), written: JSON.parse(written) }));
}

for (const figure of all("figure")) {
  scrollable(figure.querySelector(".scroll"), figure.dataset.title);
  figure.append(figureButtons(figure.dataset.title, figure.querySelector("img")));
}
