import { GatewayApi, type Exchange } from './api';

/** The gateway's HTTP API, for a page that the gateway serves. It can't upload a backup. */
export class FetchClient extends GatewayApi {
  constructor(
    url: string,
    private readonly token?: string,
  ) {
    super(url);
  }

  protected async send({
    method,
    path,
    body,
    signal,
    silenceLimitMs,
  }: Exchange): ReturnType<GatewayApi['send']> {
    if (typeof body === 'object') throw new Error("a browser can't stream an upload");
    const headers = {
      ...(this.token && { authorization: `Bearer ${this.token}` }),
      ...(body && { 'content-type': 'application/json' }),
    };
    const timeout = new AbortController();
    const withTimeout = async <T>(pending: Promise<T>): Promise<T> => {
      const timer = setTimeout(() => timeout.abort(new Error('the request timed out')), silenceLimitMs);
      return pending.finally(() => clearTimeout(timer));
    };
    const either = signal ? AbortSignal.any([signal, timeout.signal]) : timeout.signal;
    const response = await withTimeout(
      fetch(new URL(path, this.url), { method, headers, body, signal: either }),
    );
    async function* chunks(reader?: ReadableStreamDefaultReader<Uint8Array>): AsyncGenerator<Uint8Array> {
      try {
        for (let next; reader && !(next = await withTimeout(reader.read())).done;) yield next.value;
      } finally {
        await reader?.cancel().catch(() => undefined);
      }
    }
    return { status: response.status, body: chunks(response.body?.getReader()) };
  }
}
