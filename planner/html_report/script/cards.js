// One model in the graph. The heights are those of graph.css.

import { classes, counted, element } from "./dom.js";
import { columnAt, models, nameOf, placeOf, ROWS, WHOLE } from "./lineage.js";

const HEAD = 50;
const DENSE_HEAD = 28;
const ROW = 22;
const FOOT = 6;
const MOST_MARKED = 8;

/** What a card lists: every column when it is open, else those on the lit paths or marked by the report. */
function listedColumns(index, view) {
  const all = [ROWS, ...models[index].columns.keys()].map((column) => placeOf(index, column));
  if (view.opened.has(index)) return all;
  if (view.lit) return all.filter((place) => view.lit.places.has(place.key));
  return view.isDense ? [] : all.filter((place) => columnAt(place).mark);
}

export function measure(index, view) {
  const wanted = listedColumns(index, view);
  const listed = view.opened.has(index) || view.lit ? wanted : wanted.slice(0, MOST_MARKED);
  const unlisted = wanted.length - listed.length;
  const lines = listed.length + Math.sign(unlisted);
  const head = view.isDense ? DENSE_HEAD : HEAD;
  const anchors = new Map(listed.map(({ column }, position) => [column, head + (position + 0.5) * ROW]));
  return { listed, unlisted, anchors, middle: head / 2, height: head + (lines && lines * ROW + FOOT) };
}

function columnButton(place, view) {
  const column = columnAt(place);
  const dependence = view.lit?.places.get(place.key)?.dependence;
  const tag = dependence && dependence !== "selected" ? dependence : column.badge || column.mark;
  const isDependence = tag === "value" || tag === "rows";
  return element(
    "button",
    {
      class: classes("column", place.column === ROWS && "is-rows", column.mark && "marked", dependence),
      tabindex: "-1",
      title: [nameOf(place), column.type, column.badge].filter(Boolean).join("\n"),
      "aria-label": [nameOf(place), tag].filter(Boolean).join(", "),
      "aria-pressed": String(dependence === "selected"),
      "data-column": place.column,
      "data-control": place.key,
    },
    element("span", { class: "name" }, column.name),
    element(
      "span",
      { class: classes("tag", tag && tag === column.badge && "strong", isDependence && tag) },
      tag || column.type,
    ),
  );
}

function title({ name, verb }, isDense) {
  const cut = name.lastIndexOf(".") + 1;
  const schema = element("span", { class: "schema" }, name.slice(0, cut));
  const work = isDense && element("span", { class: "verb" }, verb);
  return element("span", { class: "title" }, schema, element("b", {}, name.slice(cut)), work);
}

export function card(index, { listed, unlisted }, view) {
  const model = models[index];
  const isOpen = view.opened.has(index);
  const isSelected = view.selected?.model === index;
  const story = [model.label, model.action].filter(Boolean).join(" · ");
  const head = element(
    "button",
    {
      class: "head",
      tabindex: "-1",
      title: `${model.name}\n${story}`,
      "aria-label": `${model.name}, ${story}`,
      "aria-pressed": String(isSelected && view.selected.column === WHOLE),
      "data-column": WHOLE,
      "data-control": placeOf(index, WHOLE).key,
    },
    element("span", { class: "symbol" }, model.symbol),
    title(model, view.isDense),
    !view.isDense && element("span", { class: "story" }, story),
  );
  const toggle = element("button", {
    class: "toggle",
    tabindex: "-1",
    title: `${isOpen ? "Close" : "Open"} ${counted(model.columns.length, "column")}`,
    "aria-label": `Columns of ${model.name}`,
    "aria-expanded": String(isOpen),
    "data-control": `${index}:toggle`,
  });
  const isFaded = view.lit && !listed.some((place) => view.lit.places.has(place.key));
  return element(
    "div",
    {
      class: classes(
        "card",
        model.tone,
        model.edited && "edited",
        isSelected && "chosen",
        isFaded && "faded",
      ),
      role: "group",
      "aria-label": model.name,
      "data-model": index,
    },
    head,
    toggle,
    ...listed.map((place) => columnButton(place, view)),
    unlisted && element("div", { class: "unlisted" }, `and ${unlisted} more`),
  );
}
