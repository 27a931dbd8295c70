// Amounts and times, short enough for a column.

/** @param {Intl.NumberFormatOptions} options */
const formatter = (options) => new Intl.NumberFormat("en", options).format;
const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });
const threeDigits = formatter({ maximumSignificantDigits: 3 });
const cents = formatter({ style: "currency", currency: "USD" });
const LEAST_COST = 0.0001;

const clock = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const day = new Intl.DateTimeFormat("en-GB", {
  day: "numeric",
  month: "short",
  hour: "2-digit",
  minute: "2-digit",
});
const year = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium" });

/** @param {number} count */
export const tokens = (count) => compact(count);

/** @param {number} amount */
export function dollars(amount) {
  if (amount === 0) return "$0";
  if (amount < LEAST_COST) return `<$${LEAST_COST}`;
  return amount < 1 ? `$${amount.toFixed(4)}` : cents(amount);
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${threeDigits(seconds / 60)} min` : `${threeDigits(seconds / 3600)} h`;
}

/** @param {number} count */
export function bytes(count) {
  if (count < 1e3) return `${count} B`;
  if (count < 1e6) return `${Math.round(count / 1e3)} kB`;
  return count < 1e9 ? `${threeDigits(count / 1e6)} MB` : `${threeDigits(count / 1e9)} GB`;
}

/** In the browser's time zone. @param {number} seconds since 1970 */
export function moment(seconds) {
  const [then, now] = [new Date(seconds * 1000), new Date()];
  if (then.toDateString() === now.toDateString()) return clock.format(then);
  return (then.getFullYear() === now.getFullYear() ? day : year).format(then);
}
