// What is known of the selected model or column, as text. It says all that the lit paths show.

import { byId, classes, counted, element } from "./dom.js";
import { columnAt, linkTo, models, nameOf, placeOf, ROWS, routes, WHOLE } from "./lineage.js";

const MOST_LISTED = 12;

function item(place, tag) {
  const link = element("a", { href: linkTo(place) }, nameOf(place));
  return element("li", {}, link, tag && element("span", { class: "tag" }, tag));
}

function group(heading, items, tone) {
  if (!items.length) return [];
  const list = (part) => element("ul", { class: "places" }, ...part);
  const rest = items.slice(MOST_LISTED);
  return [
    element(
      "h4",
      {},
      tone && element("span", { class: classes("stroke", tone) }),
      `${heading} (${items.length})`,
    ),
    list(items.slice(0, MOST_LISTED)),
    rest.length && element("details", {}, element("summary", {}, `${rest.length} more`), list(rest)),
  ];
}

function sentences(texts) {
  return texts.filter(Boolean).map((text) => element("p", {}, text));
}

function aboutModel(index) {
  const model = models[index];
  const whole = (other) => item(placeOf(other, WHOLE), models[other].label);
  const parents = routes.filter(([, child]) => child === index).map(([parent]) => whole(parent));
  const children = routes.filter(([parent]) => parent === index).map(([, child]) => whole(child));
  const columns = model.columns.map((column, position) => {
    const link = element("a", { href: linkTo(placeOf(index, position)) }, column.name);
    return element(
      "li",
      {},
      link,
      element("span", { class: "tag" }, column.badge || column.mark || column.type),
    );
  });
  return [
    element("p", { class: "quiet" }, [model.kind, model.path].filter(Boolean).join(" · ")),
    ...sentences([model.description]),
    model.action && element("p", {}, element("b", {}, model.action)),
    ...sentences(model.notes),
    ...group("Columns", columns),
    ...group("Parents", parents),
    ...group("Children", children),
  ];
}

function aboutColumn(place, lit) {
  const column = columnAt(place);
  const having = (places, dependence) =>
    places
      .filter((other) => other.dependence === dependence)
      .map((other) => item(other, columnAt(other).badge));
  const isRows = place.column === ROWS;
  const upstream = lit.upstream.filter((other) => other.key !== placeOf(place.model, ROWS).key);
  return [
    element("p", { class: "quiet" }, [column.type, column.mark, column.badge].filter(Boolean).join(" · ")),
    ...sentences(column.notes ?? []),
    ...group("Its value goes into", having(lit.downstream, "value"), "value"),
    ...group(isRows ? "They decide" : "It decides", having(lit.downstream, "rows"), "rows"),
    ...sentences([!lit.downstream.length && "No path leads from it to another model in this report."]),
    ...group("Its value comes from", having(upstream, "value"), "value"),
    ...group(isRows ? "They depend on" : "Its rows depend on", having(upstream, "rows"), "rows"),
  ];
}

export function inspect(place, lit) {
  byId("inspector").hidden = !place;
  byId("announcer").textContent = "";
  if (!place) return;
  const model = models[place.model];
  const badge = element("span", { class: classes("badge", model.tone) }, `${model.symbol} ${model.label}`);
  const jumps = model.sections.map(([id, label]) => element("a", { href: `#${id}` }, label));
  const owner = lit && element("a", { href: linkTo(placeOf(place.model, WHOLE)) }, "Model");
  const parts = [
    element("h3", {}, nameOf(place)),
    !lit && element("p", {}, badge, model.meaning && ` ${model.meaning}`),
    element("p", { class: "jumps" }, owner, ...jumps, element("a", { href: linkTo(place) }, "Link")),
    ...(lit ? aboutColumn(place, lit) : aboutModel(place.model)),
  ];
  byId("facts").replaceChildren(...parts.filter(Boolean));
  byId("inspector").scrollTop = 0;
  const reach =
    lit && `: ${counted(lit.upstream.length, "place")} upstream, ${lit.downstream.length} downstream`;
  byId("announcer").textContent = `Selected ${nameOf(place)}${reach || ""}.`;
}
