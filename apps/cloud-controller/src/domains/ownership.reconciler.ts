import { Clock } from '@ebbtide/clock';
import { ifAbsent, watch } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import type { ClusterRef } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { CloudSettings } from '../settings';
import { lookUpTxt } from './dns';
import { DueTimes } from './due-times';
import { IngressKeys } from './ingress-keys';
import { recordNameOf, verdictsOf } from './ownership';
import { StoredDomains } from './stored-domains';

/** A host that is not routed yet is checked after a tenth of its age, so that a new record is seen soon. */
const SOONEST_MS = 2_000;

/** Checks the DNS of each host that a cluster asks for, and gives the host to at most one cluster. */
@Injectable()
export class OwnershipReconciler {
  private readonly due: DueTimes;

  constructor(
    private readonly settings: CloudSettings,
    private readonly hosting: Hosting,
    private readonly domains: StoredDomains,
    private readonly keys: IngressKeys,
    private readonly clock: Clock,
  ) {
    this.due = new DueTimes(clock);
    const copiesOf = domains.informer.index(({ status }) => status.original?.id ?? []);
    hosting.controller({
      name: 'domain-ownership',
      for: watch(
        domains.informer,
        ({ metadata, spec }, { previous, deleted }) =>
          (deleted ||
            previous?.metadata.uid !== metadata.uid ||
            previous.spec.restored !== spec.restored) && { key: spec.host, cluster: spec.cluster },
      ),
      watches: [
        this.due.source(),
        watch(
          hosting.clusters,
          (cluster, { deleted }) =>
            deleted &&
            copiesOf(cluster.spec.id).map(({ spec }) => ({ key: spec.host, cluster: spec.cluster })),
        ),
      ],
      // Each look-up has a socket. Name servers that never answer can fill these places for only a few seconds.
      maxConcurrent: 256,
      reconcile: (host) => this.reconcile(host),
    });
  }

  private async reconcile(host: string): Promise<undefined> {
    if (this.domains.forHost(host).length === 0) return;
    const records = await lookUpTxt(recordNameOf(host), this.settings.dnsServers);
    const domains = this.domains.forHost(host);
    const tokens = new Map<string, string>();
    for (const { spec } of domains) tokens.set(spec.account, await this.keys.domainToken(spec.account));
    const exists = ({ id }: ClusterRef): boolean => this.hosting.cluster(id) !== undefined;
    const verdicts = [...verdictsOf(domains, (account) => tokens.get(account) ?? '', records, exists)];
    // The new holder is written last, so that two clusters never have the host at once.
    verdicts.sort(([, a], [, b]) => Number(a.phase === 'Routed') - Number(b.phase === 'Routed'));
    for (const [domain, { phase, message, original }] of verdicts)
      if (
        phase !== domain.status.phase ||
        message !== domain.status.message ||
        original?.id !== domain.status.original?.id
      )
        await this.domains
          .patchStatus(domain, { phase, message: message ?? null, original: original ?? null })
          .catch(ifAbsent);

    const now = this.clock.now();
    const waitsMs = verdicts
      .filter(([, { phase }]) => phase === 'Unverified')
      .map(([{ metadata }]) => Math.max(SOONEST_MS, (now - Date.parse(metadata.creationTimestamp)) / 10));
    this.due.set(
      { key: host, cluster: domains[0]?.spec.cluster },
      now + Math.min(this.settings.domainCheckMs, ...waitsMs),
    );
  }
}
