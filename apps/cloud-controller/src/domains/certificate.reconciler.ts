import { setTimeout as sleep } from 'node:timers/promises';
import { Acme, AcmeError, nextFailure, readCertificate } from '@ebbtide/acme';
import { Clock } from '@ebbtide/clock';
import { ifAbsent, keyOf, watch } from '@ebbtide/controller-kit';
import { certificateSecret, Hosting, type ClusterRequest } from '@ebbtide/hosting';
import { messageOf, type Domain } from '@ebbtide/sdk';
import { counter, Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { CloudSettings } from '../settings';
import { DueTimes } from './due-times';
import { IngressKeys } from './ingress-keys';
import { orderAt } from './renewal';
import { StoredDomains } from './stored-domains';

/** The time for every gateway replica's watch to deliver a challenge. */
const PROPAGATION_MS = 1_000;
/** All tenants share the installation's ACME account and its rate limits, so one account may use only a part. */
export const MAX_ORDERS_PER_HOUR = 20;
const HOUR_MS = 3_600_000;

const orders = counter('acme_orders_total', "Orders of certificates for tenants' hosts", ['outcome']);

/** Obtains and renews the certificate of each routed host. It needs no tenant API server, so clusters stay asleep. */
@Injectable()
export class CertificateReconciler {
  private readonly acme: Acme;
  private readonly due: DueTimes;
  private readonly recentOrders = new LRUCache<string, number[]>({ max: 10_000 });

  constructor(
    settings: CloudSettings,
    private readonly hosting: Hosting,
    private readonly domains: StoredDomains,
    keys: IngressKeys,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    this.acme = new Acme(settings, () => keys.acmeAccountKey(), clock);
    this.due = new DueTimes(clock);
    if (!settings.acmeDirectory) return;
    hosting.controller({
      name: 'certificates',
      for: watch(domains.informer, requestOf),
      watches: [this.due.source()],
      serializeBy: (key) => domains.informer.get(key)?.spec.account ?? key,
      reconcile: (key) => this.reconcile(key).catch(ifAbsent),
    });
  }

  private async reconcile(key: string): Promise<undefined> {
    const domain = this.domains.informer.get(key);
    if (!domain) return this.due.delete(key);
    const now = this.clock.now();
    const { account, host, certificate: own } = domain.spec;
    // A failure no longer matters once the tenant has provided a certificate that will last.
    if (own && domain.status.acmeFailure && orderAt({ ...domain, status: { phase: 'Routed' } }) > now)
      return void (await this.domains.patchStatus(domain, { acmeFailure: null }));
    const recent = (this.recentOrders.get(account) ?? []).filter((at) => at > now - HOUR_MS);
    const at = Math.max(orderAt(domain), (recent.at(-MAX_ORDERS_PER_HOUR) ?? -Infinity) + HOUR_MS);
    if (at > now) return at === Infinity ? undefined : this.due.set(requestOf(domain), at);

    this.recentOrders.set(account, [...recent, now]);
    try {
      await this.order(domain);
      orders.inc({ outcome: 'issued' });
    } catch (error) {
      if (!(error instanceof AcmeError)) throw error;
      orders.inc({ outcome: error.kind });
      const acmeFailure = nextFailure(domain.status.acmeFailure, error, this.clock.now());
      this.log.warn(
        { cluster: domain.spec.cluster.id, host, error: acmeFailure.message },
        'A certificate was not issued',
      );
      await this.domains.patchStatus(domain, { acmeFailure, challenge: null });
    }
  }

  private async order(domain: Domain): Promise<void> {
    const { api } = this.hosting;
    const { host } = domain.spec;
    const secret = certificateSecret(domain, 'acme');
    // A certificate that was stored just before a crash is used, and not ordered again.
    const stored = await secret.read(api);
    let certificate = stored && readCertificate(stored, host, this.clock.now());
    if (typeof certificate !== 'object' || certificate.summary.digest === domain.status.certificate?.digest) {
      const pair = await this.acme.obtain(host, async (challenge) => {
        await this.domains.patchStatus(domain, { challenge });
        await sleep(PROPAGATION_MS);
      });
      certificate = readCertificate(pair, host, this.clock.now());
      if (typeof certificate === 'string')
        throw new AcmeError(`The ACME server's answer is not usable. ${certificate}`, 'refused');
      if (!this.domains.informer.get(keyOf(domain.metadata))) return;
      // This counts as a failed order, or a ResourceQuota that refuses the Secret would have it ordered again at once.
      await secret.write(api, pair).catch((error: unknown) => {
        throw new AcmeError(`The certificate could not be stored: ${messageOf(error)}`, 'refused');
      });
    }
    await this.domains.patchStatus(domain, {
      certificate: certificate.summary,
      challenge: null,
      acmeFailure: null,
    });
  }
}

function requestOf({ metadata, spec }: Domain): ClusterRequest {
  return { key: keyOf(metadata), cluster: spec.cluster };
}
