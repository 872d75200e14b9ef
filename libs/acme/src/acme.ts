import { Agent } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Clock } from '@ebbtide/clock';
import { messageOf, type DomainStatus } from '@ebbtide/sdk';
import type * as acme from 'acme-client';
import { AcmeError } from './retries';

const CALL_LIMIT_MS = 30_000;
const MAX_ANSWER_BYTES = 2 ** 20;
const MAX_RETRY_AFTER_MS = 30 * 86_400_000;
/** The longest common name that a certificate request may have. */
const MAX_COMMON_NAME = 64;
const POLLING = { firstMs: 250, longestMs: 10_000, limitMs: 180_000 };

type Challenge = NonNullable<DomainStatus['challenge']>;
type ChallengeType = 'http-01' | 'tls-alpn-01';
type Pair = Record<'cert' | 'key', string>;

export interface AcmeSettings {
  acmeDirectory?: string;
  acmeCa?: string;
  acmeEmail?: string;
}

interface Answer {
  status: number;
  headers: Record<string, string | undefined>;
  data?: { detail?: unknown };
}

/** Orders certificates from the installation's ACME server. */
export class Acme {
  /** Until when the server has asked for no calls at all. */
  private pausedUntil = 0;
  /** By its URL, until when the server has asked that an order is not polled. */
  private readonly pollAfter = new Map<string, number>();
  private library: Promise<typeof acme> | undefined;
  private client: Promise<acme.Client> | undefined;

  constructor(
    private readonly settings: AcmeSettings,
    private readonly accountKey: () => Promise<string>,
    private readonly clock: Clock,
  ) {}

  /** Proves the host on port 443. `publish` resolves once the gateway answers the challenge with this certificate. */
  obtainByTlsAlpn(host: string, publish: (challenge: Pair) => Promise<void>): Promise<Pair> {
    const publishCertificate = async ({ answer }: Challenge): Promise<void> => {
      const { crypto } = await (this.library ??= this.load());
      const authorization = { identifier: { type: 'dns', value: host } } as acme.Authorization;
      const [key, cert] = await crypto.createAlpnCertificate(
        authorization,
        answer,
        await crypto.createPrivateEcdsaKey(),
      );
      await publish({ cert: cert.toString(), key: key.toString() });
    };
    return this.obtain(host, publishCertificate, 'tls-alpn-01');
  }

  /**
   * Rejects with an `AcmeError` if the server is the cause. `publish` resolves once the gateway answers the challenge.
   * The library's `auto` is not used, because it keeps polling a server that has failed or asked for a pause.
   */
  async obtain(
    host: string,
    publish: (challenge: Challenge) => Promise<void>,
    type: ChallengeType = 'http-01',
  ): Promise<Pair> {
    const { crypto } = await (this.library ??= this.load());
    const accountKey = await this.accountKey();
    const client = await this.call(() => (this.client ??= this.register(accountKey)));
    const order = await this.call(() => client.createOrder({ identifiers: [{ type: 'dns', value: host }] }));
    try {
      if (order.status === 'pending') await this.prove(client, order, type, publish);
      const subject = { altNames: [host], ...(host.length <= MAX_COMMON_NAME && { commonName: host }) };
      const [key, csr] = await crypto.createCsr(subject, await crypto.createPrivateEcdsaKey());
      const cert = await this.call(async () => {
        const finalized = await client.finalizeOrder(order, csr);
        return client.getCertificate(await this.poll(client, finalized, type, 'valid'));
      });
      return { cert, key: key.toString() };
    } finally {
      this.pollAfter.delete(order.url);
    }
  }

  private async register(accountKey: string): Promise<acme.Client> {
    const { Client } = await (this.library ??= this.load());
    const { acmeDirectory: directoryUrl = '', acmeEmail: email } = this.settings;
    const client = new Client({ directoryUrl, accountKey });
    await client.createAccount({
      termsOfServiceAgreed: true,
      ...(email && { contact: [`mailto:${email}`] }),
    });
    return client;
  }

  /** The challenge is not fetched first, because that would call whatever address the tenant has put in its DNS. */
  private async prove(
    client: acme.Client,
    order: acme.Order,
    type: ChallengeType,
    publish: (challenge: Challenge) => Promise<void>,
  ): Promise<void> {
    const challenge = await this.call(() => challengeOf(client, order, type));
    const answer = await this.call(() => client.getChallengeKeyAuthorization(challenge));
    await publish({ token: challenge.token, answer });
    await this.call(async () => {
      // The server may return an order from before a restart, whose challenge it is already validating.
      if (challenge.status === 'pending') await client.completeChallenge(challenge);
      await this.poll(client, order, type, 'ready');
    });
  }

  private async poll(
    client: acme.Client,
    given: acme.Order,
    type: ChallengeType,
    goal: 'ready' | 'valid',
  ): Promise<acme.Order> {
    const limit = this.clock.now() + POLLING.limitMs;
    let order = given;
    for (let waitMs = POLLING.firstMs; order.status !== goal; waitMs *= 2) {
      if (order.status === 'invalid') {
        const { detail } = (order.error ?? (await challengeOf(client, order, type)).error ?? {}) as {
          detail?: string;
        };
        throw new Error(detail ?? 'The ACME server refused the order');
      }
      const now = this.clock.now();
      const at = Math.max(now + Math.min(waitMs, POLLING.longestMs), this.pollAfter.get(order.url) ?? 0);
      if (at > limit)
        throw new AcmeError('The ACME server did not finish the order in 3m', 'unavailable', at);
      await sleep(at - now);
      order = await client.getOrder(order);
    }
    return order;
  }

  private async call<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      // The server may have forgotten the account, so the next order looks it up again.
      this.client = undefined;
      throw error instanceof AcmeError ? error : new AcmeError(messageOf(error), 'refused');
    }
  }

  /**
   * The library is loaded for the first order, because most installations' processes never make one. The root
   * package.json gives it our version of @peculiar/x509, because two versions share one registry and break each other.
   */
  private async load(): Promise<typeof acme> {
    const library = (await import('acme-client')).default;
    const { defaults, interceptors } = library.axios;
    // The library would retry by itself and forget a Retry-After at a restart. The reconciler stores it instead.
    interceptors.request.clear();
    interceptors.response.clear();
    Object.assign(defaults, {
      timeout: CALL_LIMIT_MS,
      maxContentLength: MAX_ANSWER_BYTES,
      maxRedirects: 0,
      proxy: false,
      httpsAgent: new Agent({ ca: this.settings.acmeCa }),
    });
    interceptors.request.use((config) => {
      if (this.clock.now() >= this.pausedUntil) return config;
      throw new AcmeError('The ACME server has asked for a pause', 'unavailable', this.pausedUntil);
    });
    interceptors.response.use(
      (response) => (this.check(response as Answer, response.config.url), response),
      (error: unknown) => {
        if (error instanceof AcmeError) throw error;
        throw new AcmeError(`The ACME server gave no usable answer: ${messageOf(error)}`, 'unavailable');
      },
    );
    return library;
  }

  /** Notes an answer's Retry-After, and throws if the server failed or limits us. */
  private check({ status, headers, data }: Answer, url = ''): void {
    const retryAt = this.retryAtOf(headers['retry-after']);
    if (status !== 429 && status < 500) {
      // The answer to a finalization names its order in Location.
      if (retryAt && data && typeof data === 'object' && 'finalize' in data)
        this.pollAfter.set(headers['location'] ?? url, retryAt);
      return;
    }
    // A 429 can be about one domain, and must not hold back other tenants. A 503 is about the server.
    if (status === 503) this.pausedUntil = Math.max(this.pausedUntil, retryAt);
    const message = `The ACME server answered ${status}${typeof data?.detail === 'string' ? `: ${data.detail}` : ''}`;
    throw new AcmeError(message, status === 429 && !retryAt ? 'refused' : 'unavailable', retryAt);
  }

  private retryAtOf(header = ''): number {
    const now = this.clock.now();
    return Math.min(
      now + MAX_RETRY_AFTER_MS,
      /^\d+$/.test(header) ? now + Number(header) * 1_000 : Date.parse(header) || 0,
    );
  }
}

async function challengeOf(
  client: acme.Client,
  order: acme.Order,
  type: ChallengeType,
): Promise<acme.Authorization['challenges'][number]> {
  const [authorization] = await client.getAuthorizations(order);
  const challenge = authorization?.challenges.find((each) => each.type === type);
  if (!challenge) throw new Error(`The ACME server offers no ${type.toUpperCase()} challenge`);
  return challenge;
}
