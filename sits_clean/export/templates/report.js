// The list of doubtful parcels, their evidence, and the classes' profiles.
// Users' text enters the page only as text nodes. Markup is made from numbers, and from frames that came escaped.
const PAGE_ROWS = 20, REMOVED_LINES = 6, STAMP = 4, HIDDEN = 255;
const RAMP = [[120, 79, 42], [204, 175, 116], [240, 236, 186], [116, 184, 92], [8, 82, 44]];

const byId = (id) => document.getElementById(id);
const bytes = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
const counted = (number) => number.toLocaleString("en");
const unpacked = new Blob([bytes(byId("data").textContent)]).stream().pipeThrough(new DecompressionStream("gzip"));
const data = await new Response(unpacked).json();
const parcels = data.parcels, classes = new Map(data.classes), dates = data.x.length;
const [width, height, bottom] = data.box;
parcels.rank = parcels.parcel_id.map((_, row) => row + 1);

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// Charts

function curve(digits, start) {
  return data.x.map((x, date) => [x, bottom - 2 * Number(digits.substr(start + 2 * date, 2))]);
}

function typical(label, band, role) {
  if (!classes.has(label)) return "";
  const [low, median, high] = [0, 1, 2].map((at) => curve(classes.get(label), 2 * dates * (3 * band + at)));
  return `<polygon class="${role}" points="${low} ${high.reverse()}"/><polyline class="${role}" points="${median}"/>`;
}

function chart(band, marks) {
  const holder = element("div", "chart");
  holder.innerHTML = `<svg viewBox="0 0 ${width} ${height}" role="img">${data.frames[band]}${marks}</svg>`;
  return holder;
}

/** The curve of each band that a parcel's profile holds. */
function curves(row) {
  const profile = parcels.profile[row], found = new Map([[0, curve(profile, STAMP)]]);
  const extra = Number(profile.slice(STAMP + 4 * dates));
  return extra ? found.set(extra, curve(profile, STAMP + 2 * dates)) : found;
}

function parcelChart(row, band, points) {
  const dots = points.map(([x, y], date) => {
    const kind = parcels.observed[row][date] === "o" ? "observed" : "interpolated";
    return `<circle class="${kind}" cx="${x}" cy="${y}" r="${dates < 60 ? 4 : 2.5}"/>`;
  });
  const behind = typical(parcels.declared[row], band, "declared") + typical(parcels.rival[row], band, "rival");
  return chart(band, `${behind}<polyline class="parcel" points="${points}"/>${dots.join("")}`);
}

function drawClasses(band) {
  const lines = new Map();
  parcels.declared.forEach((label, row) => {
    const own = lines.get(label) ?? lines.set(label, []).get(label);
    const points = parcels.verdict[row] === "removed" && own.length < REMOVED_LINES && curves(row).get(band);
    if (points) own.push(`<polyline class="removed" points="${points}"/>`);
  });
  for (const card of document.querySelectorAll("figure[data-label]")) {
    const label = card.dataset.label;
    card.lastElementChild.replaceWith(chart(band, (lines.get(label) ?? []).join("") + typical(label, band, "declared")));
  }
}

// Pictures

function color(level) {
  if (level === HIDDEN) return [200, 205, 212];
  const place = (level / 100) * (RAMP.length - 1), below = Math.floor(place);
  return RAMP[below].map((part, at) => part + (place - below) * (RAMP[below + 1][at] - part));
}

function picture(outline, [day, base64]) {
  const levels = bytes(base64), side = Math.sqrt(levels.length);
  const canvas = Object.assign(document.createElement("canvas"), { width: side, height: side });
  const colors = Uint8ClampedArray.from([...levels].flatMap((level) => [...color(level), 255]));
  canvas.getContext("2d").putImageData(new ImageData(colors, side), 0, 0);
  const holder = element("div", "");
  holder.innerHTML = `<svg viewBox="0 0 ${side} ${side}" role="img">
    <image href="${canvas.toDataURL()}" width="${side}" height="${side}"/><path d="${outline}"/></svg>`;
  return element("figure", "", holder, element("figcaption", "", day));
}

function pictures(row) {
  const own = data.pictures[row];
  if (!own) return [element("p", "soft", `Only the first ${counted(data.pictures.length)} of the list have pictures.`)];
  if (!own.days.length) return [];
  const ramp = element("span", "ramp");
  ramp.style.background = `linear-gradient(to right, ${RAMP.map((parts) => `rgb(${parts})`)})`;
  const scale = [`${data.titles[0]} from ${data.range[0]} `, ramp, ` to ${data.range[1]}; grey was not observed.`];
  return [...own.days.map((day) => picture(own.outline, day)), element("p", "soft", "The dates that tell most. ", ...scale)];
}

// The list, and the evidence that a row opens

let rows = [], page = 0, opened = 0, order = { column: "rank", sign: 1 }, searchable;
const collator = new Intl.Collator("en", { numeric: true });

function score(row) {
  const value = parcels.score[row];
  if (value === null) return "";
  if (!data.probabilities) return value.toPrecision(3);
  return value >= 0.995 ? "> 99%" : value < 0.005 ? "< 1%" : `${Math.round(100 * value)}%`;
}

function verdict(row) {
  return element("span", `badge ${parcels.verdict[row]}`, parcels.verdict[row]);
}

function open(position) {
  const row = rows[(opened = position)], declared = parcels.declared[row], rival = parcels.rival[row];
  byId("parcel").replaceChildren(`${data.unit === "points" ? "Point" : "Parcel"} ${parcels.parcel_id[row]} `, verdict(row));
  byId("sentence").textContent = parcels.sentence[row];
  const alike = data.lookalikes.filter((set) => set.includes(declared) || set.includes(rival));
  const named = (set) => set.slice(0, 8).join(", ") + (set.length > 8 ? ` and ${set.length - 8} more` : "");
  byId("lookalikes").textContent = alike.map((set) => `The imagery cannot tell these apart: ${named(set)}.`).join(" ");
  byId("charts").replaceChildren(...[...curves(row)].map(([band, points]) => parcelChart(row, band, points)));
  const key = [["observed", "observed"], ["interpolated", "interpolated"]];
  if (classes.has(declared)) key.push(["declared", `${declared} (declared)`]);
  if (classes.has(rival)) key.push(["rival", `${rival} (the likeliest other class)`]);
  key.push(["shade", "the middle 80% of a class"]);
  byId("key").replaceChildren(...key.map(([role, text]) => element("li", role, text)));
  byId("pictures").replaceChildren(...pictures(row));
  const season = parcels.season[row] ? ` Its season is ${parcels.season[row]}, shown on the same days of the year.` : "";
  const extra = data.titles.length > 1 ? " The second chart shows the extra band that tells most." : "";
  const size = `${counted(parcels.pixels[row])} ${parcels.pixels[row] === 1 ? "pixel" : "pixels"}`;
  byId("facts").textContent =
    `Rank ${counted(row + 1)}, ${size}. The profile runs from ${data.days[0]} to ${data.days.at(-1)}.${season}${extra}`;
  byId("back").disabled = position === 0;
  byId("on").disabled = position === rows.length - 1;
  if (!byId("evidence").open) byId("evidence").showModal();
}

function drawPage(wanted) {
  const pages = Math.max(1, Math.ceil(rows.length / PAGE_ROWS)), first = (page = wanted) * PAGE_ROWS;
  const lines = rows.slice(first, first + PAGE_ROWS).map((row, at) => {
    const cells = {
      rank: counted(row + 1),
      parcel_id: element("button", "", parcels.parcel_id[row]),
      declared: parcels.declared[row],
      suggested: parcels.suggested[row] === parcels.declared[row] ? "" : (parcels.suggested[row] ?? ""),
      score: score(row),
      verdict: verdict(row),
      reason: parcels.reason[row],
      clear_dates: `${parcels.clear_dates[row]} of ${dates}`,
    };
    const line = element("tr", "", ...Object.entries(cells).map(([name, cell]) => element("td", name, cell)));
    line.onclick = () => open(first + at);
    return line;
  });
  byId("list").tBodies[0].replaceChildren(...lines);
  byId("page").textContent = `Page ${counted(page + 1)} of ${counted(pages)}`;
  byId("page-back").disabled = page === 0;
  byId("page-on").disabled = page === pages - 1;
}

function select() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length) {
    const columns = ["parcel_id", "declared", "suggested", "verdict", "reason"].map((name) => parcels[name]);
    searchable ??= parcels.rank.map((_, row) => columns.map((column) => column[row]).join(" ").toLowerCase());
  }
  const values = parcels[order.column];
  const compare = typeof values[0] === "number" ? (a, b) => a - b : (a, b) => collator.compare(a ?? "", b ?? "");
  rows = [...parcels.rank.keys()].filter((row) => words.every((word) => searchable[row].includes(word)));
  rows.sort((a, b) => order.sign * compare(values[a], values[b]));
  const wrong = Math.round(rows.reduce((sum, row) => sum + parcels.score[row], 0));
  const expected = data.probabilities && rows.length > 1 ? `, of which about ${counted(wrong)} are wrong` : "";
  byId("count").textContent = `${counted(rows.length)} found${expected}`;
  for (const button of document.querySelectorAll("[data-column]")) {
    const direction = order.sign > 0 ? "ascending" : "descending";
    button.parentElement.setAttribute("aria-sort", button.dataset.column === order.column ? direction : "none");
  }
  drawPage(0);
}

drawClasses(0);
byId("band")?.addEventListener("change", (event) => drawClasses(event.target.selectedIndex));
if (byId("list")) {
  for (const button of document.querySelectorAll("[data-column]")) {
    button.onclick = () => {
      order = { column: button.dataset.column, sign: order.column === button.dataset.column ? -order.sign : 1 };
      select();
    };
  }
  byId("search").oninput = select;
  byId("page-back").onclick = () => drawPage(page - 1);
  byId("page-on").onclick = () => drawPage(page + 1);
  byId("back").onclick = () => open(opened - 1);
  byId("on").onclick = () => open(opened + 1);
  byId("print").onclick = () => print();
  byId("close").onclick = () => byId("evidence").close();
  select();
}
