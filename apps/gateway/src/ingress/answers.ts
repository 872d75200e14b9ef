import type { Refusal } from '../activity/holding';
import { abort, hasBody, isHttp2, type Exchange, type Request } from './exchange';

/** An answer of the gateway's own. It says nothing about the cluster, since anyone can ask. */
export interface Answer {
  status: number;
  text: string;
  headers?: Record<string, string>;
}

/** How long a browser waits before it gets the page that reloads itself. */
export const BROWSER_HOLD_MS = 5_000;
const DAY_SECONDS = 86_400;

const unavailable = (text: string, retrySeconds: number): Answer => ({
  status: 503,
  text,
  headers: { 'retry-after': String(retrySeconds) },
});

export const ANSWERS = {
  notFound: { status: 404, text: 'No application has this address.' },
  closed: {
    status: 403,
    text: 'This address is closed. Its owner can find the reason in the Events of its Ingress.',
  },
  forbidden: { status: 403, text: 'This application does not serve your address.' },
  noService: unavailable('The Service behind this address does not exist.', 30),
  tooManyConnections: {
    status: 429,
    text: 'Your address has too many connections.',
    headers: { 'retry-after': '1', connection: 'close' },
  },
  tooManyRequests: unavailable('This application has too many open requests.', 1),
  tooLarge: { status: 413, text: 'The body of the request is too large.' },
  tooSlow: { status: 408, text: 'The body of the request did not arrive in time.' },
  unknownEncoding: { status: 501, text: 'The only transfer coding that is supported is chunked.' },
  badGateway: {
    status: 502,
    text: 'The application did not give a valid response. It may have received the request.',
  },
} satisfies Record<string, Answer>;

const STARTING_PAGE: Answer = {
  status: 503,
  headers: { 'content-type': 'text/html; charset=utf-8', 'retry-after': '1' },
  text: `<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<meta http-equiv="refresh" content="1">
<title>Starting</title>
<body style="font: 1.1rem system-ui; max-width: 32rem; margin: 20vh auto; padding: 1rem">
<h1>This application is starting</h1>
<p>That can take a few minutes. This page reloads by itself.`,
};

/** Whether a person is loading a page. Only then is it safe to answer with a page that repeats the request. */
export function isBrowser({ method, headers }: Request): boolean {
  return (
    method === 'GET' &&
    (headers.accept?.includes('text/html') ?? false) &&
    (headers['sec-fetch-mode'] ?? 'navigate') === 'navigate'
  );
}

export function answerTo(
  refusal: Refusal,
  showsPage: boolean,
  noWakeStatus: number | undefined,
  now: number,
): Answer {
  switch (refusal) {
    case 'timed-out':
      return showsPage ? STARTING_PAGE : unavailable('This application did not become ready in time.', 10);
    case 'hibernating': {
      const text = 'This application is hibernating, and a request for this path does not wake it.';
      return { ...unavailable(text, 60), ...(noWakeStatus && { status: noWakeStatus, headers: {} }) };
    }
    case 'wake-cap':
      return unavailable(
        'This application has been woken as often today as its owner allows.',
        DAY_SECONDS - (Math.floor(now / 1_000) % DAY_SECONDS),
      );
    case 'off':
      return unavailable('This application is switched off.', 300);
    case 'cannot-start':
      return unavailable("This application can't be started now.", 60);
    case 'full':
      return unavailable('Too many requests are waiting for this application to start.', 5);
    case 'no-backend':
    case 'gone':
      return unavailable('This application is not running.', 10);
  }
}

/** Sends an answer, or cuts the response off if the pod's has already begun. */
export function send(exchange: Exchange, { status, text, headers }: Answer): void {
  const { request, response } = exchange;
  if (response.headersSent) return response.writableEnded ? undefined : abort(exchange);
  const { connection, ...others } = headers ?? {};
  // A body that is not wanted is not read, so its connection can't carry another request.
  const closes = !isHttp2(request) && (connection ?? (hasBody(request) && !request.complete));
  response.writeHead(status, {
    'content-type': 'text/plain; charset=utf-8',
    'content-length': Buffer.byteLength(text) + 1,
    'cache-control': 'no-store',
    'x-content-type-options': 'nosniff',
    server: 'ebbtide',
    ...others,
    ...(closes && { connection: 'close' }),
  });
  response.end(`${text}\n`);
}
