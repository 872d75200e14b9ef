import { GatewayApi, type Exchange } from './api';

/** The gateway's HTTP API, for a page that the gateway serves. It restores no backup. */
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
    if (typeof body === 'object') throw new Error('a browser streams no upload');
    const headers = {
      ...(this.token && { authorization: `Bearer ${this.token}` }),
      ...(body && { 'content-type': 'application/json' }),
    };
    const silence = new AbortController();
    const unlessSilent = async <T>(heard: Promise<T>): Promise<T> => {
      const timer = setTimeout(() => silence.abort(new Error('it is silent')), silenceLimitMs);
      return heard.finally(() => clearTimeout(timer));
    };
    const either = signal ? AbortSignal.any([signal, silence.signal]) : silence.signal;
    const response = await unlessSilent(
      fetch(new URL(path, this.url), { method, headers, body, signal: either }),
    );
    async function* chunks(reader?: ReadableStreamDefaultReader<Uint8Array>): AsyncGenerator<Uint8Array> {
      try {
        for (let next; reader && !(next = await unlessSilent(reader.read())).done;) yield next.value;
      } finally {
        await reader?.cancel().catch(() => undefined);
      }
    }
    return { status: response.status, body: chunks(response.body?.getReader()) };
  }
}
