import { AsyncLocalStorage } from 'node:async_hooks';
import { Agent } from 'node:https';
import type { Clock } from '@ebbtide/clock';
import { messageOf, type DomainStatus } from '@ebbtide/sdk';
import type * as acme from 'acme-client';
import type { CloudSettings } from '../settings';
import { AcmeError } from './renewal';

const CALL_LIMIT_MS = 30_000;
const MAX_ANSWER_BYTES = 2 ** 20;
const MAX_RETRY_AFTER_MS = 30 * 86_400_000;
/** The longest common name that a certificate request may have. */
const MAX_COMMON_NAME = 64;
/** An order is polled for about three minutes. */
const POLLING = { backoffAttempts: 20, backoffMin: 1_000, backoffMax: 10_000 };

type Challenge = NonNullable<DomainStatus['challenge']>;

/** Orders certificates from the installation's ACME server, and proves each host by HTTP-01. */
export class Acme {
  /** Until when the server has asked for no calls at all. */
  private pausedUntil = 0;
  /** The failure that has ended the present order, after which the library must make no further call for it. */
  private readonly order = new AsyncLocalStorage<{ failure?: AcmeError }>();
  private library: Promise<typeof acme> | undefined;
  private client: acme.Client | undefined;

  constructor(
    private readonly settings: Pick<CloudSettings, 'acmeDirectory' | 'acmeCa' | 'acmeEmail'>,
    private readonly accountKey: () => Promise<string>,
    private readonly clock: Clock,
  ) {}

  /** Rejects with an `AcmeError`. `publish` resolves once the gateway answers the challenge. */
  async obtain(
    host: string,
    publish: (challenge: Challenge) => Promise<void>,
  ): Promise<{ cert: string; key: string }> {
    const { Client, crypto } = await (this.library ??= this.load());
    const { acmeDirectory: directoryUrl = '', acmeEmail: email } = this.settings;
    const client = (this.client ??= new Client({
      directoryUrl,
      accountKey: await this.accountKey(),
      ...POLLING,
    }));
    const subject = { altNames: [host], ...(host.length <= MAX_COMMON_NAME && { commonName: host }) };
    const [key, csr] = await crypto.createCsr(subject, await crypto.createPrivateEcdsaKey());
    const state: { failure?: AcmeError } = {};
    try {
      const cert = await this.order.run(state, () =>
        client.auto({
          csr,
          email,
          termsOfServiceAgreed: true,
          challengePriority: ['http-01'],
          // The library's own check would call whatever address the tenant has put in the host's DNS.
          skipChallengeVerification: true,
          challengeCreateFn: (_, { token }, answer) => publish({ token, answer }),
          challengeRemoveFn: () => Promise.resolve(),
        }),
      );
      return { cert, key: key.toString() };
    } catch (error) {
      // The server may have forgotten the account, so the next order looks it up again.
      this.client = undefined;
      throw state.failure ?? new AcmeError(messageOf(error), 'refused');
    }
  }

  /** The library is loaded for the first order, because most installations' processes never make one. */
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
      httpsAgent: new Agent({ ca: this.settings.acmeCa }),
    });
    interceptors.request.use((config) => {
      const { failure } = this.order.getStore() ?? {};
      if (failure) throw failure;
      if (this.clock.now() < this.pausedUntil)
        this.fail(new AcmeError('The ACME server has asked for a pause', 'unavailable', this.pausedUntil));
      return config;
    });
    interceptors.response.use(
      (response) => {
        const { status, headers, data } = response as {
          status: number;
          headers: Record<string, string>;
          data?: { detail?: string };
        };
        if (status !== 429 && status < 500) return response;
        const retryAt = this.retryAtOf(headers['retry-after']);
        // A 429 can be about one domain, and must not hold back other tenants. A 503 is about the server.
        if (status === 503) this.pausedUntil = retryAt;
        const message = `The ACME server answered ${status}${data?.detail ? `: ${data.detail}` : ''}`;
        return this.fail(
          new AcmeError(message, status === 429 && !retryAt ? 'refused' : 'unavailable', retryAt),
        );
      },
      (error: unknown) =>
        this.fail(
          error instanceof AcmeError
            ? error
            : new AcmeError(`The ACME server can't be reached: ${messageOf(error)}`, 'unavailable'),
        ),
    );
    return library;
  }

  private fail(failure: AcmeError): never {
    Object.assign(this.order.getStore() ?? {}, { failure });
    throw failure;
  }

  private retryAtOf(header = ''): number {
    const now = this.clock.now();
    return Math.min(
      now + MAX_RETRY_AFTER_MS,
      /^\d+$/.test(header) ? now + Number(header) * 1_000 : Date.parse(header) || 0,
    );
  }
}
