// Finds models and columns by any part of their names.

import { byId, element } from "./dom.js";
import { columnAt, linkTo, models, nameOf, placeOf, WHOLE } from "./lineage.js";

const MOST_FOUND = 30;

function everyPlace() {
  return models.flatMap((model, index) =>
    [WHOLE, ...model.columns.keys()].map((column) => {
      const place = placeOf(index, column);
      const tag = column === WHOLE ? model.label : columnAt(place).mark;
      return { place, tag, text: nameOf(place).toLowerCase() };
    }),
  );
}

/** Whole names come first, then models, then what the report is about. */
function matching(places, query) {
  const parts = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (!parts.length) return [];
  const last = parts.at(-1);
  const rank = ({ text, place, tag }) =>
    (text === last || text.endsWith(`.${last}`) ? 0 : 4) + (place.column === WHOLE ? 0 : 2) + (tag ? 0 : 1);
  return places
    .filter(({ text }) => parts.every((part) => text.includes(part)))
    .sort((a, b) => rank(a) - rank(b));
}

export function bindSearch(go) {
  const [input, list] = [byId("search"), byId("results")];
  let places;
  let found = [];
  let active = 0;

  const show = (isOpen) => {
    list.hidden = !isOpen;
    input.setAttribute("aria-expanded", String(isOpen));
    input.removeAttribute("aria-activedescendant");
    if (!isOpen || !found.length) return;
    for (const position of found.keys()) list.children[position].ariaSelected = String(position === active);
    input.setAttribute("aria-activedescendant", `result-${active}`);
    list.children[active].scrollIntoView({ block: "nearest" });
  };
  const choose = (position) => {
    show(false);
    go(linkTo(found[position].place));
  };
  const update = () => {
    places ??= everyPlace();
    const all = matching(places, input.value);
    found = all.slice(0, MOST_FOUND);
    active = 0;
    const options = found.map(({ place, tag }, position) =>
      element(
        "li",
        { id: `result-${position}`, role: "option", "data-position": position },
        element("span", { class: "name" }, nameOf(place)),
        element("span", { class: "tag" }, tag),
      ),
    );
    const rest = all.length - found.length;
    const note = found.length
      ? rest && `${rest.toLocaleString("en")} more; keep typing`
      : "No such model or column";
    if (note) options.push(element("li", { class: "quiet", role: "option", "aria-disabled": "true" }, note));
    list.replaceChildren(...options);
    show(Boolean(input.value.trim()));
  };

  input.addEventListener("input", update);
  input.addEventListener("focus", update);
  input.addEventListener("blur", () => show(false));
  input.addEventListener("keydown", (event) => {
    if (event.key === "Escape") show(false);
    if (!found.length) return;
    if (event.key === "Enter") {
      event.preventDefault();
      choose(active);
    } else if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      event.preventDefault();
      active = (active + (event.key === "ArrowDown" ? 1 : found.length - 1)) % found.length;
      show(true);
    }
  });
  list.addEventListener("mousedown", (event) => {
    event.preventDefault();
    const position = event.target.closest("[data-position]")?.dataset.position;
    if (position) choose(Number(position));
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === input || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    input.focus();
    input.select();
  });
}
