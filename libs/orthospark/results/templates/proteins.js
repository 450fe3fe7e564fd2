// The protein table. listing.py describes its data. Text enters the page only as text nodes.
"use strict";

const PAGE_SIZE = 25;
const table = document.getElementById("protein-table");
const [search, statusChoice, shown, previous, next] =
  ["search", "status", "shown", "previous", "next"].map(id => document.getElementById(id));
const collator = new Intl.Collator("en", { numeric: true });
const view = { all: [], found: [], page: 0 };

async function unpack(block) {
  const letters = atob(block.textContent);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < letters.length; i++) bytes[i] = letters.charCodeAt(i);
  const part = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  for (const columns of Object.values(part)) {
    for (const [name, column] of Object.entries(columns)) {
      if (typeof column === "string") columns[name] = column.split("\n");
    }
  }
  part.calls.firstCitation = starts(part.calls.citations);
  part.terms.text = part.terms.id.map((id, term) => `${id} ${part.terms.name[term]}`.toLowerCase());
  return part;
}

function starts(sizes) {
  let total = 0;
  return sizes.map(size => (total += size) - size);
}

function range(start, size) {
  return Array.from({ length: size }, (_, step) => start + step);
}

function proteinsOf(part) {
  const { proteins, calls, hits, donors, changes } = part;
  const rows = starts(proteins.calls).map((firstCall, row) => {
    const hit = proteins.hit[row], donor = hits.donor[hit], terms = proteins.calls[row];
    return {
      part, row, firstCall, terms, changes: [],
      id: proteins.id[row],
      status: NAMES.statuses[proteins.outcome[row]],
      score: Math.max(-1, ...calls.score.slice(firstCall, firstCall + terms)),
      identity: hit < 0 ? -1 : hits.identity[hit],
      hit: hit < 0 ? "" : `${donors.name[donor]} ${donors.description[donor]}`,
    };
  });
  changes?.protein.forEach((row, change) => rows[row].changes.push(change));
  return rows;
}

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(child => child !== ""));
  return node;
}

const cell = (...children) => element("td", {}, ...children);
const figure = text => element("td", { className: "number" }, text);
const soft = text => element("span", { className: "soft" }, text);
const scoreText = thousandths => thousandths < 0 ? "" : (thousandths / 1000).toFixed(3);
const percent = value => value < 0 ? "" : `${value}%`;

function donorLine({ citations, hits, donors }, citation) {
  const hit = citations.hit[citation], donor = hits.donor[hit];
  const facts = [
    donors.organism[donor],
    `${hits.identity[hit]}% identity`,
    `covers ${hits.query_coverage[hit]}% / ${hits.donor_coverage[hit]}%`,
    citations.code[citation],
  ];
  return element("div", { title: donors.description[donor] },
    `${donors.name[donor]} `, soft(facts.filter(Boolean).join(" · ")));
}

function callRow(part, call) {
  const { calls, terms } = part, term = calls.term[call], aspect = NAMES.aspects[terms.aspect[term]];
  const link = { href: `https://www.ebi.ac.uk/QuickGO/term/${terms.id[term]}`, target: "_blank", rel: "noreferrer" };
  const donors = range(calls.firstCitation[call], calls.citations[call]).map(citation => donorLine(part, citation));
  const predictors = calls.predictors[call] && soft(`predicted by ${calls.predictors[call].replaceAll(",", ", ")}`);
  return element("tr", { className: aspect },
    cell(element("span", { className: "tag" }, aspect)), cell(element("a", link, terms.id[term])),
    cell(terms.name[term]), figure(scoreText(calls.score[call])), cell(...donors, predictors),
    figure(percent(calls.share[call])));
}

function details({ part, row, firstCall, terms, changes }) {
  const { proteins, calls } = part;
  const facts = [
    ["Description", proteins.description[row]], ["Orthogroup", proteins.group[row]], ["Notes", proteins.notes[row]],
    ...changes.map(change => [
      `Term ${NAMES.kinds[part.changes.kind[change]]}`,
      `${part.changes.term[change]} (${NAMES.causes[part.changes.cause[change]]})`,
    ]),
  ].filter(([, text]) => text.trim()).flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]);
  const aspectOf = call => part.terms.aspect[calls.term[call]];
  const ordered = range(firstCall, terms).sort((a, b) => aspectOf(a) - aspectOf(b) || calls.score[b] - calls.score[a]);
  const head = ["", "Term", "Name", "Score", "Donors (coverage of query / donor)", "In orthogroup"];
  const evidence = element("table", {},
    element("tr", {}, ...head.map(title => element("th", {}, title))), ...ordered.map(call => callRow(part, call)));
  return element("tr", { className: "details" },
    element("td", { colSpan: 6 }, element("dl", {}, ...facts), terms ? evidence : soft("No confident term.")));
}

function proteinRow(protein) {
  const dot = element("i", { className: `dot c${protein.part.proteins.outcome[protein.row]}` });
  const row = element("tr", { className: "protein", tabIndex: 0 },
    element("td", { title: protein.id }, protein.id), cell(dot, protein.status.replaceAll("_", " ")),
    figure(String(protein.terms)), figure(scoreText(protein.score)), figure(percent(protein.identity)),
    element("td", { title: protein.hit }, protein.hit));
  row.onclick = () => {
    const wasOpen = row.getAttribute("aria-expanded") === "true";
    row.setAttribute("aria-expanded", !wasOpen);
    if (wasOpen) row.nextSibling.remove(); else row.after(details(protein));
  };
  row.onkeydown = event => { if (event.key === "Enter") row.click(); };
  return row;
}

function show(page) {
  const first = page * PAGE_SIZE, rows = view.found.slice(first, first + PAGE_SIZE);
  const [from, to, total] = [first + 1, first + rows.length, view.found.length].map(n => n.toLocaleString("en"));
  view.page = page;
  table.tBodies[0].replaceChildren(...rows.map(proteinRow));
  shown.textContent = rows.length ? `${from}–${to} of ${total}` : "No protein matches";
  previous.disabled = page === 0;
  next.disabled = first + PAGE_SIZE >= view.found.length;
}

function matches(protein, words) {
  const { proteins, calls, terms } = protein.part;
  protein.text ??= [protein.id, protein.hit, proteins.description[protein.row], proteins.group[protein.row]]
    .join("\n").toLowerCase();
  const own = calls.term.slice(protein.firstCall, protein.firstCall + protein.terms);
  return words.every(word => protein.text.includes(word) || own.some(term => terms.text[term].includes(word)));
}

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean), status = statusChoice.value;
  const hasStatus = protein => status === "changed" ? protein.changes.length : !status || protein.status === status;
  view.found = view.all.filter(protein => hasStatus(protein) && (!words.length || matches(protein, words)));
  show(0);
}

function sortBy(header) {
  const key = header.dataset.key, numeric = header.classList.contains("number");
  const current = header.getAttribute("aria-sort");
  const sign = (current ? current === "ascending" : numeric) ? -1 : 1;
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  view.all.sort((a, b) => sign * (numeric ? a[key] - b[key] : collator.compare(a[key], b[key])));
  filter();
}

Promise.all([...document.querySelectorAll("script.part")].map(unpack)).then(parts => {
  view.all = parts.flatMap(proteinsOf);
  search.oninput = statusChoice.onchange = filter;
  previous.onclick = () => show(view.page - 1);
  next.onclick = () => show(view.page + 1);
  for (const header of table.tHead.rows[0].cells) header.onclick = () => sortBy(header);
  filter();
}, error => { shown.textContent = `This browser cannot unpack the table: ${error}`; });
