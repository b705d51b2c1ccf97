// Times, as fprofctl writes and reads them. All are in seconds.
import { setup } from "./setup.js";

/** Earlier times count from a boot, or from a profile's start. @param {number} seconds */
const isDate = (seconds) => seconds >= 1e9;

/** Of fprofctl's zone at that time, in whole minutes, as `Date.parse` takes no finer one. @param {number} seconds */
export const utcOffset = (seconds) =>
  60 * Math.round((setup.utcOffsets.findLast(([since]) => since <= seconds)?.[1] ?? 0) / 60);

/** `2024-03-01T14:05:09.250`, in fprofctl's zone. @param {number} seconds */
export const localTime = (seconds) =>
  isDate(seconds)
    ? new Date(Math.round((seconds + utcOffset(seconds)) * 1000)).toISOString().slice(0, -1)
    : `@${seconds.toFixed(3)}`;

/** `+01:00` or `Z`. @param {number} seconds */
export function zoneAt(seconds) {
  const offset = utcOffset(seconds);
  return offset ? (offset < 0 ? "-" : "+") + new Date(Math.abs(offset) * 1000).toISOString().slice(11, 16) : "Z";
}

/** The zone if the clock shows the same at another time, and otherwise nothing. @param {number} seconds */
export function zoneIfRepeated(seconds) {
  const own = utcOffset(seconds);
  const others = [utcOffset(seconds - 86400), utcOffset(seconds + 86400)];
  return others.some((other) => other !== own && utcOffset(seconds + own - other) === other) ? zoneAt(seconds) : "";
}

/** As --since takes it. @param {number} seconds */
export const timeOption = (seconds) =>
  localTime(seconds).replace(/\.000$/, "") + (isDate(seconds) ? zoneAt(seconds) : "");

/** NaN unless it is of that form, with or without its zone. @param {string | null} text */
export function timeOf(text) {
  if (text?.startsWith("@")) return Number(text.slice(1));
  const [, clock, zone] = text?.match(/^(\d{4}-\d\d-\d\dT[\d:.]+)(Z|[+-]\d\d:\d\d)?$/) ?? [];
  const time = Date.parse(clock + (zone ?? "Z")) / 1000;
  return zone ? time : time - utcOffset(time - utcOffset(time));
}

/** Two options that cover at least this stretch. @param {string} prefix @param {number} since @param {number} until */
export const windowOptions = (prefix, since, until) => ({
  [`${prefix}since`]: timeOption(Math.max(Math.floor(since * 1000 + 1e-3) / 1000, 0)),
  [`${prefix}until`]: timeOption(Math.ceil(until * 1000 - 1e-3) / 1000),
});

/** @param {number} time @param {number} otherwise */
export const timeOr = (time, otherwise) => (Number.isNaN(time) ? otherwise : time);
