import { setTimeout as sleep } from 'node:timers/promises';
import { Acme, AcmeError, nextFailure, readCertificate, renewAt } from '@ebbtide/acme';
import { atStart, watch, type Requeue } from '@ebbtide/controller-kit';
import { Hosting, type StoredSecret } from '@ebbtide/hosting';
import { generateKeyPair, type Credential } from '@ebbtide/pki';
import { Accounts } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { GatewaySettings, pinnedCaOf } from '../settings';
import { PublicCertificate } from './public-certificate';
import {
  CERTIFICATE_SECRET,
  failureIn,
  gatewayCertificateSecret,
  orderAt,
  type Order,
  type Stored,
} from './stored';

/** The time for every replica's watch to deliver a challenge. */
const PROPAGATION_MS = 1_000;
const NO_CHALLENGE = { challengeCert: '', challengeKey: '' };

/** Obtains and renews the certificate for `ACME_HOST`, on the leader. */
@Injectable()
export class CertificateReconciler implements OnModuleInit {
  private readonly secret: StoredSecret<Stored>;
  /** Undefined if this process orders nothing. */
  private readonly order: Order | undefined;
  /** An issued certificate is kept until it is stored, because the server issues only a few a week for one host. */
  private unstored: Credential | undefined;

  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    { order, secrets }: PublicCertificate,
    private readonly log: Log,
  ) {
    this.secret = gatewayCertificateSecret(hosting.namespace);
    if (!order || !secrets || !hosting.manages(undefined)) return;
    this.order = order;
    const acme = new Acme(settings, async () => (await this.read(order)).accountKey, hosting.clock);
    hosting.leadership.controller({
      name: 'certificate',
      for: atStart(() => CERTIFICATE_SECRET),
      watches: [watch(secrets, () => CERTIFICATE_SECRET)],
      reconcile: () => this.reconcile(acme, order),
    });
  }

  /** A host name has one certificate, so this refuses to start if ACME would take over a name that clients pin. */
  async onModuleInit(): Promise<void> {
    if (!this.order) return;
    const { api, namespace } = this.hosting;
    const { host } = this.order;
    if ((await this.secret.read(api))?.host === host) return;
    const endsPins = pinnedCaOf(this.settings) !== this.settings.tlsCa && !this.settings.acmeReplacesCa;
    if (endsPins && (await api.list(Accounts, { namespace, metadataOnly: true })).items.length > 0)
      throw new Error(
        `Kubeconfigs, guests and sign-ins trust only the private CA at ${host}, and a certificate from ACME would lock them out. Set EBBTIDE_ACME_HOST (the chart's tls.acme.host) to a second name for the same address. To replace the CA anyway, set EBBTIDE_ACME_REPLACES_CA (tls.acme.replacesCa) to true.`,
      );
    await this.read(this.order);
    await this.secret.patch(api, { host });
  }

  /** Reads past the cache, in which the certificate that was just stored may still be missing. */
  private read({ host }: Order): Promise<Stored> {
    return this.secret.readOrCreate(this.hosting.api, () =>
      Promise.resolve({ host, accountKey: generateKeyPair().privateKey }),
    );
  }

  private async reconcile(acme: Acme, order: Order): Promise<Requeue> {
    const { api, clock } = this.hosting;
    const stored = await this.read(order);
    const at = orderAt(stored, order);
    if (at > clock.now()) return { at };
    try {
      this.unstored ??= await this.obtain(acme, order.host);
    } catch (error) {
      if (!(error instanceof AcmeError)) throw error;
      const failure = nextFailure(failureIn(stored, order), error, clock.now());
      this.log.warn({ host: order.host, error: failure.message }, "The gateway's certificate was not issued");
      await this.secret.patch(api, { ...NO_CHALLENGE, failure: JSON.stringify({ ...failure, ...order }) });
      return undefined;
    }
    await this.secret.patch(api, {
      ...NO_CHALLENGE,
      ...this.unstored,
      directory: order.directory,
      failure: '',
    });
    this.unstored = undefined;
    this.log.info({ host: order.host }, "The gateway's certificate was issued");
    return undefined;
  }

  private async obtain(acme: Acme, host: string): Promise<Credential> {
    const pair = await acme.obtainByTlsAlpn(host, async ({ cert, key }) => {
      await this.secret.patch(this.hosting.api, { challengeCert: cert, challengeKey: key });
      await sleep(PROPAGATION_MS);
    });
    const certificate = readCertificate(pair, host, this.hosting.clock.now());
    if (typeof certificate === 'string')
      throw new AcmeError(`The ACME server's answer is not usable. ${certificate}`, 'refused');
    if (renewAt(certificate.summary) <= this.hosting.clock.now())
      throw new AcmeError("The ACME server's certificate is already due for renewal", 'refused');
    return pair;
  }
}
