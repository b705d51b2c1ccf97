// The page's search box.
import { parseSearch } from "../../render/search.js";
import { state } from "./state.js";

export const searchText = () => state().get("search")?.trim() ?? "";

export function searchFault() {
  const parsed = parseSearch(searchText());
  return typeof parsed === "string" ? parsed : "";
}

/** With no search, or one that cannot be done, all match. */
export function matcher() {
  const parsed = parseSearch(searchText());
  return !searchText() || typeof parsed === "string" ? () => true : parsed;
}
