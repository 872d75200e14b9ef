import { spawn } from 'node:child_process';
import type { Server } from 'node:http';
import { LOGIN_PORTS, type GatewayClient, type SignInReply } from '@ebbtide/sdk';
import { listen } from '@ebbtide/sockets';
import { progress } from '../output';
import { ask } from '../prompts';

const LIMIT_MS = 600_000;

/** Signs in by OAuth. The redirect arrives on a loopback port, or the user pastes it if the browser is on another machine. */
export async function signInByBrowser(
  gateway: GatewayClient,
  account: string,
  isHere: boolean,
): Promise<SignInReply> {
  const answer = Promise.withResolvers<SignInReply>();
  const server = process.getBuiltinModule('node:http').createServer();
  const port = isHere ? await listenOnAny(server) : undefined;
  let timer: NodeJS.Timeout | undefined;
  try {
    const { url, ticket } = await gateway.beginLogin({ account, port });
    const finish = (query: string): Promise<SignInReply> => gateway.finishLogin({ ticket, query });
    server.on('request', ({ url: path = '' }, response) => {
      const query = answerIn(path);
      if (!query) return void response.writeHead(404).end();
      const finished = finish(query);
      void finished
        .then(
          () => 'You are signed in to Ebbtide. You can close this page.',
          (error: Error) => error.message,
        )
        .then((text) =>
          response
            .writeHead(200, {
              'content-type': 'text/plain; charset=utf-8',
              'x-content-type-options': 'nosniff',
            })
            .end(`${text}\n`, () => answer.resolve(finished)),
        );
    });
    progress(`To sign in, open this address in a browser${port ? '' : ', on any machine'}:`);
    process.stderr.write(`\n  ${new URL(url).href}\n\n`);
    if (port) openBrowser(url);
    progress(
      `${port ? 'If that browser is on another machine, paste' : 'Then paste'} here the address at which it ends, even if that page does not load.`,
    );
    pasted().then((query) => {
      if (query) answer.resolve(finish(query));
      else if (!port)
        answer.reject(new Error('Standard input must have the address at which the browser ended.'));
    }, answer.reject);
    timer = setTimeout(answer.reject, LIMIT_MS, new Error('The sign-in was not completed in ten minutes.'));
    return await answer.promise;
  } finally {
    clearTimeout(timer);
    server.close().closeAllConnections();
  }
}

export function hasBrowser(env = process.env): boolean {
  if (env['BROWSER']) return true;
  return (
    !env['SSH_CONNECTION'] &&
    (process.platform !== 'linux' || Boolean(env['DISPLAY'] || env['WAYLAND_DISPLAY']))
  );
}

/** The query string of an address, if it is an OAuth redirect. */
function answerIn(address: string): string | undefined {
  const query = URL.parse(address, 'http://127.0.0.1')?.searchParams;
  return query?.has('state') && (query.has('code') || query.has('error')) ? query.toString() : undefined;
}

async function pasted(): Promise<string | undefined> {
  for (let line; (line = await ask('Address: ')) !== undefined;) {
    const query = answerIn(line);
    if (query) return query;
    if (line) progress('That is not the address: the right one has `state=` and `code=` in it.');
  }
  return undefined;
}

async function listenOnAny(server: Server): Promise<number | undefined> {
  for (const port of LOGIN_PORTS) {
    const listening = listen(server, { host: '127.0.0.1', port }).then(() => true);
    if (await listening.catch(() => false)) return port;
  }
  return undefined;
}

export function openBrowser(url: string): void {
  if (!/^https?:\/\//.test(url)) return;
  const [program = '', ...args] = process.env['BROWSER']
    ? [process.env['BROWSER']]
    : process.platform === 'win32'
      ? ['rundll32', 'url.dll,FileProtocolHandler']
      : [process.platform === 'darwin' ? 'open' : 'xdg-open'];
  spawn(program, [...args, url], { stdio: 'ignore', detached: true })
    .on('error', () => undefined)
    .unref();
}
