import { pipeline } from 'node:stream';
import { ARCHIVE_TYPE, WAITS_FOR_HEADER } from '../constants';
import { GatewayApi, type Exchange } from './api';

export interface GatewayOptions {
  url: string;
  token?: string;
  /** The CA of the gateway's certificate, as PEM, unless the system trusts it. */
  ca?: string;
}

/** The gateway's HTTP API, for Node. */
export class GatewayClient extends GatewayApi {
  constructor(private readonly options: GatewayOptions) {
    super(options.url);
  }

  protected send({
    method,
    path,
    body,
    contentType = ARCHIVE_TYPE,
    signal,
    silenceLimitMs: timeout,
    onWait,
  }: Exchange): ReturnType<GatewayApi['send']> {
    // Loaded by the first call, so that a program which makes none starts sooner.
    const { request } = process.getBuiltinModule('node:https');
    const { url, token, ca } = this.options;
    const headers = {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(body && { 'content-type': typeof body === 'string' ? 'application/json' : contentType }),
      ...(onWait && { prefer: 'processing' }),
    };
    return new Promise((resolve, reject) => {
      const call = request(new URL(path, url), { method, headers, ca, signal, timeout }, (response) =>
        resolve({ status: response.statusCode ?? 500, body: response }),
      );
      call.on('timeout', () => call.destroy(new Error('the request timed out'))).on('error', reject);
      call.on('information', ({ headers: { [WAITS_FOR_HEADER]: other } }) => {
        if (typeof other === 'string') onWait?.(other);
      });
      if (typeof body === 'object') pipeline(body, call, (error) => error && reject(error));
      else call.end(body);
    });
  }
}
