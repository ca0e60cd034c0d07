// Text for times, counts and the bus's constants.

const UNITS = [['d', 86400], ['h', 3600], ['m', 60], ['s', 1]];

// Formats a duration in at most the given number of units: "45s", "1h 52m".
export function period(ms, units = 2) {
  let seconds = Math.max(0, Math.round(ms / 1000));
  const first = UNITS.findIndex(([, size]) => seconds >= size);
  if (first < 0) return '0s';
  return UNITS.slice(first, first + units)
    .map(([unit, size]) => {
      const amount = Math.floor(seconds / size);
      seconds %= size;
      return amount ? amount + unit : '';
    })
    .join(' ')
    .trim();
}

export function ago(time) {
  if (!time) return '';
  const ms = Date.now() - Date.parse(time);
  return ms < 5000 ? 'just now' : `${period(ms, 1)} ago`;
}

// "in 4m 10s", or '' once the time has come.
export function countdown(time) {
  const ms = Date.parse(time) - Date.now();
  return ms > 0 ? `in ${period(Math.ceil(ms / 1000) * 1000)}` : '';
}

const timeOnly = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const withDate = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', hourCycle: 'h23' });

export function clock(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? timeOnly : withDate).format(date);
}

export const count = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? '' : 's'}`;

// Turns a constant into words: usage_limited becomes "usage limited".
export const spaced = (name) => name.replaceAll('_', ' ');

export const nameOf = (session) => session.name ?? session.title ?? session.sessionId.slice(0, 8);

export const senderOf = (receipt) => receipt.from.name ?? (receipt.source === 'user' ? 'a prompt' : 'another session');

export const lastPart = (path) => path.split(/[\\/]/).findLast(Boolean) ?? path;
