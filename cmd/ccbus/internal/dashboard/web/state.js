// The state of the page. Code that changes it must call changed().

export const state = {
  // link.status is connecting, live, lost (the daemon), unreachable (ccbus ui) or expired (the token).
  link: { status: 'connecting', why: '' },
  loaded: false, // a complete set of views has arrived, though it may be stale by now
  scan: null,
  machine: null,
  subtitle: null,
  sessions: new Map(), // by keyOf
  claims: new Map(), // lists of names, by session id
  unanswered: [],
  unansweredError: '',

  search: '',
  filter: 'recent',
  allNeeds: false,
  // The session whose panel is open: {key, messageId, receipts, turns, unpushed, errors, shown}.
  open: null,
  drafts: new Map(), // by keyOf
  busy: new Set(), // the paths of actions under way
  toast: null,
};

// Returns SESSION@MACHINE, as the command line takes it, for a session or a receipt.
export const keyOf = (view) => `${view.sessionId}@${view.machine}`;

export const linkTo = (key, messageId) => `#${key}${messageId ? `/${messageId}` : ''}`;

export const isAlive = (session) => ['running', 'waiting', 'idle'].includes(session.executionState);

export const isFinal = (receipt) => receipt.state === 'acked' || receipt.state === 'nacked';

export const changes = new EventTarget();

export const changed = () => changes.dispatchEvent(new Event('change'));
