import { checkFence } from '@ebbtide/concurrency';
import type { JsonAnswer, JsonRequest } from '@ebbtide/guarded-http';
import { exchange } from '../engine/network';
import { world } from '../world';

export * from '../../libs/guarded-http/src/address-policy';

export class GuardedHttp {
  async json(target: string | URL, { body }: JsonRequest = {}): Promise<JsonAnswer> {
    if (body) checkFence();
    const url = new URL(target);
    const sent = body && JSON.stringify(body);
    const answer = await exchange({
      to: url.host,
      what: `${url.host} ${url.pathname.split('.').at(-1)}`,
      timeoutMs: 10_000,
      serve: async () => JSON.stringify(await world.market.serve(url, sent && JSON.parse(sent))),
    });
    return JSON.parse(answer);
  }
}
