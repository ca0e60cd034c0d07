// The ccbus extension for GitHub Copilot CLI. `ccbus setup copilot` writes this
// file and replaces it; `ccbus setup copilot --remove` deletes it.
//
// The client runs one copy for each open session. It reports the session's queue, background
// work and quota in ccbus.<pid>.json in the session's folder. On a socket that
// only this user can reach it sends a message, or takes one back out of the queue,
// and it keeps a task's headless worker open. Standard output belongs to the client: never print.
import { joinSession } from "@github/copilot-sdk/extension";
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import readline from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const PROTOCOL = 1;
const TEXT_SHOWN = 1500; // enough for the mark of a bus message and a preview
const MAX_REQUEST = 4 << 20;
const MAX_SOCKET_DIR = 70; // A socket's whole path is limited to about 100 bytes.
const RECHECK_MS = 1000;
const HOLD_POLL_MS = 50;

const RECORDED = new Set(["user.message", "system.notification", "assistant.turn_end", "session.error", "abort"]);
const NEWS = new Set([
    ...RECORDED, "assistant.turn_start", "assistant.idle", "session.idle",
    "pending_messages.modified", "session.background_tasks_changed",
]);
// Prompts that leave no record in the transcript, by their events' family.
const DIALOGS = new Map([
    ["elicitation", "question"], ["user_input", "question"], ["exit_plan_mode", "dialog"],
    ["auto_mode_switch", "limit_menu"], ["session_limits_exhausted", "limit_menu"],
]);

// The error of a turn that cannot begin, since nobody is signed in.
const NO_ACCOUNT = /No GitHub OAuth token/;

const startedAt = Date.now();
const session = await joinSession({});
const holdFile = process.env.CCBUS_COPILOT_HOLD ?? "";
const hold = path.basename(holdFile) === session.sessionId ? await holdOpen() : undefined;
const stateFile = path.join(session.workspacePath, `ccbus.${process.pid}.json`);
const token = randomBytes(16).toString("hex");
const litter = [stateFile];
const socket = socketPath();

const dialogs = new Map();
let recordedAt = 0;
let quota;
let signedOut = false;
let written = "";
let refreshing = false;
let stale = false;
let recheck;

// Keeps a headless client from exiting, by a task that never ends, and returns its id. The client is about to run a
// placeholder prompt, which a hook refuses once holdFile exists. No message may be sent until that is over.
async function holdOpen() {
    const until = async (wanted) => {
        while ((await session.rpc.metadata.isProcessing()).processing !== wanted) await sleep(HOLD_POLL_MS);
    };
    await until(true);
    const { task } = await session.rpc.tasks.register({
        type: "client", clientTaskId: "ccbus", description: "Waiting for mail from ccbus", cancellable: false,
    });
    fs.writeFileSync(holdFile, "");
    await until(false);
    return task.id;
}

function socketPath() {
    if (process.platform === "win32") {
        return `\\\\.\\pipe\\ccbus-copilot-${randomBytes(16).toString("hex")}`;
    }
    const parent = [process.env.XDG_RUNTIME_DIR, os.tmpdir(), "/tmp"]
        .find((dir) => dir && Buffer.byteLength(dir) <= MAX_SOCKET_DIR && fs.existsSync(dir));
    const folder = fs.mkdtempSync(path.join(parent, "ccbus-copilot-")); // Its mode is 0700.
    litter.push(folder);
    return path.resolve(folder, "sock");
}

async function look() {
    // Work moves from a task to the queue to a turn. Asking in that order misses none that moves meanwhile.
    const { tasks } = await session.rpc.tasks.list();
    const pending = await session.rpc.queue.pendingItems();
    const { processing } = await session.rpc.metadata.isProcessing();
    signedOut &&= !(await session.rpc.gitHubAuth.getStatus()).isAuthenticated;
    const unfinished = tasks.filter((task) => task.status === "running" && task.id !== hold);
    const running = unfinished.filter((task) => task.attachmentMode !== "detached");
    const steers = pending.steeringMessages.slice(pending.inFlightSteeringCount ?? 0);
    return {
        processing,
        signedOut,
        tasks: running.length,
        detached: unfinished.length - running.length,
        agents: running.filter((task) => task.type === "agent").length,
        queue: [...steers.map((displayText) => ({ displayText })), ...pending.items].map((item) => ({
            messageId: item.messageId, source: item.source, text: item.displayText.slice(0, TEXT_SHOWN),
        })),
    };
}

async function refresh() {
    stale = true;
    if (refreshing) return;
    refreshing = true;
    clearTimeout(recheck);
    let state;
    let saved;
    while (stale) {
        stale = false;
        state = await look().catch((error) => ({ problem: String(error) }));
        saved = save({ ...state, dialog: dialogs.values().next().value, recordedAt, quota });
    }
    refreshing = false;
    // Work can end without an event, so a session is polled while it has any.
    if (!saved || signedOut || state.processing || state.tasks > 0 || state.detached > 0 || state.queue?.length > 0) {
        recheck = setTimeout(refresh, RECHECK_MS);
    }
}

function save(state) {
    const text = JSON.stringify(state);
    if (text === written) return true;
    const identity = { protocol: PROTOCOL, session: session.sessionId, host: process.ppid, startedAt, socket, token, held: hold && true };
    try {
        fs.writeFileSync(`${stateFile}.new`, JSON.stringify({ ...identity, at: Date.now(), ...state }), { mode: 0o600 });
        fs.renameSync(`${stateFile}.new`, stateFile);
        written = text;
        return true;
    } catch {
        written = "";
        fs.rmSync(stateFile, { force: true }); // No report is better than an old one.
        return false;
    }
}

session.on((event) => {
    const [family, step] = event.type.split(".");
    const at = Date.parse(event.timestamp);
    if (DIALOGS.has(family) && step === "requested") {
        const text = event.data.question ?? event.data.message ?? event.data.summary ?? "";
        dialogs.set(event.data.requestId, { kind: DIALOGS.get(family), preview: text.slice(0, TEXT_SHOWN), since: at });
    } else if (DIALOGS.has(family)) {
        dialogs.delete(event.data.requestId);
    } else if (event.type === "assistant.usage" && Object.keys(event.data.quotaSnapshots ?? {}).length > 0) {
        quota = { at, snapshots: event.data.quotaSnapshots };
    } else if (!NEWS.has(event.type)) {
        return;
    }
    if (event.type === "session.error" && NO_ACCOUNT.test(event.data.message)) signedOut = true;
    if (event.type === "session.idle") dialogs.clear();
    if (RECORDED.has(event.type) && !event.ephemeral) recordedAt = Math.max(recordedAt, at);
    refresh();
});

async function answer(request) {
    if (request.token !== token || typeof request.text !== "string") {
        return { refused: "the request is not for this session" };
    }
    switch (request.op) {
        case "send":
        case "steer":
            // With no source, the client shows the message in the user's timeline.
            // A queued message waits for every task, so in a session that is held open it would never run.
            await session.rpc.send({ prompt: request.text, mode: request.op === "steer" || hold ? "immediate" : "enqueue" });
            refresh();
            return { ok: true };
        case "retract": {
            const { items } = await session.rpc.queue.pendingItems();
            const item = items.find(({ displayText }) => displayText.startsWith(`[ccbus ${request.text} `));
            const removed = item && (await session.rpc.queue.removeAt({ id: item.id })).removed;
            return removed ? { ok: true } : { refused: "the message is not in the session's queue" };
        }
        default:
            return { refused: "the extension does not know the request" };
    }
}

// Answers one line of JSON with one line of JSON.
function serve(connection) {
    connection.on("error", () => {});
    connection.on("data", () => connection.bytesRead > MAX_REQUEST && connection.destroy());
    readline.createInterface({ input: connection }).on("error", () => {}).once("line", async (line) => {
        let reply;
        try {
            reply = await answer(JSON.parse(line));
        } catch (error) {
            reply = { error: String(error) };
        }
        connection.end(`${JSON.stringify(reply)}\n`);
    });
}

process.on("exit", () => litter.forEach((file) => fs.rmSync(file, { force: true, recursive: true })));
for (const signal of ["SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(0));
net.createServer(serve).listen(socket, refresh);
