import type { Http2Session, SessionOptions } from 'node:http2';

// A tunnel is one HTTP/2 connection over mutual TLS, which the node dials. Each stream is a POST whose two
// bodies are the two directions, so each has its own flow control. Only a client can open an HTTP/2
// stream, so the gateway asks for one on the control stream, and the node opens it.

// A node dials one tunnel for each lane, so that pods' traffic never delays a kubelet's. For the same reason, each
// volume that it mounts has a plain TLS connection to the same port.

export const LANES = ['main', 'bulk'] as const;
export type Lane = (typeof LANES)[number];

/** Streams that last as long as their tunnel. The tunnel does not interpret what they carry. */
export const CHANNELS = ['peers', 'relay'] as const;
export type Channel = (typeof CHANNELS)[number];

export function pathOfChannel(channel: Channel): string {
  return `/v1/${channel}`;
}

export const PATHS = {
  /** The gateway sends one `DialRequest` a line. */
  control: '/v1/control',
  /** Carries a connection to the cluster's API server. */
  apiServer: '/v1/api-server',
  /** Answers the `DialRequest` whose id is in the header. */
  answer: '/v1/answer',
  /** Says how a pod closed the connection of the `DialRequest` whose id is in the header. */
  closing: '/v1/closing',
} as const;

export const HEADERS = {
  dial: 'ebbtide-dial',
  failure: 'ebbtide-failure',
  lane: 'ebbtide-lane',
  /** A trailer: the pod closed the connection, and had been sent nothing since it last wrote. */
  closedIdle: 'ebbtide-closed-idle',
} as const;

/** Names that are dialled in place of a host. They are not valid hosts, so a tenant's API server can't dial them. */
export const AGENT_SERVICES = {
  networkRules: '@network-rules/v1',
  containerLogs: '@container-logs/v1',
  images: '@images/v1',
} as const;
export type AgentService = (typeof AGENT_SERVICES)[keyof typeof AGENT_SERVICES];

export interface DialRequest {
  id: string;
  host: string;
  port: number;
}

/** Undefined for anything else, such as a line that was cut short. */
export function parseDialRequest(line: string): DialRequest | undefined {
  try {
    const { id, host, port } = JSON.parse(line) as Record<string, unknown>;
    const isPort = typeof port === 'number' && Number.isInteger(port) && port >= 1 && port <= 65_535;
    return typeof id === 'string' && /^[\w-]+$/.test(id) && typeof host === 'string' && isPort
      ? { id, host, port }
      : undefined;
  } catch {
    return undefined;
  }
}

export const DIAL_TIMEOUT_MS = 10_000;

/** A stream's window bounds how much a slow reader can make the other end buffer. */
export const SESSION_OPTIONS: SessionOptions = {
  settings: { initialWindowSize: 2 ** 19, maxConcurrentStreams: 4_096 },
  maxSessionMemory: 512,
};

const CONNECTION_WINDOW_BYTES = 2 ** 24;
const PING_INTERVAL_MS = 10_000;

/**
 * Destroys a session from an event of one of its own streams. Those events can fire while Node is parsing the session's
 * frames, and destroying it at that point makes Node loop and allocate forever.
 */
export function destroySoon(session: Http2Session): void {
  setImmediate(() => session.destroy());
}

/** Widens the connection's window, and ends a session whose peer has stopped answering pings. */
export function keepSessionAlive(session: Http2Session): void {
  session.setLocalWindowSize(CONNECTION_WINDOW_BYTES);
  let answered = true;
  const timer = setInterval(() => {
    if (!answered || session.destroyed) return session.destroy(new Error('the peer stopped answering'));
    answered = false;
    session.ping((error) => (answered = !error));
  }, PING_INTERVAL_MS).unref();
  session.once('close', () => clearInterval(timer));
}
