import type { Certificate } from '@ebbtide/acme';
import { KubeError, type Informer } from '@ebbtide/controller-kit';
import { CERTIFICATE_SOURCES, certificateSecret, Hosting } from '@ebbtide/hosting';
import {
  domainName,
  Domains,
  LABELS,
  refOf,
  type Cluster,
  type Domain,
  type DomainSpec,
  type DomainStatus,
} from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { writeAll } from '../writes';

/** The Domains of all clusters, and the Secrets that hold their certificates. */
@Injectable()
export class StoredDomains {
  readonly informer: Informer<Domain>;
  readonly of: (clusterId: string) => Domain[];
  readonly forHost: (host: string) => Domain[];

  constructor(private readonly hosting: Hosting) {
    this.informer = hosting.watch(Domains, { namespace: hosting.namespace });
    this.of = this.informer.index(({ spec }) => spec.cluster.id);
    this.forHost = this.informer.index(({ spec }) => spec.host);
  }

  /**
   * Makes a cluster's Domains equal to these hosts, each with the tenant's own certificate if it has one. `chosen` has
   * those that an Ingress names which was created in this cluster, and did not come from a backup.
   */
  async replaceAll(
    cluster: Cluster,
    hosts: ReadonlyMap<string, Certificate | undefined>,
    chosen: ReadonlySet<string>,
  ): Promise<void> {
    const stored = new Map(this.of(cluster.spec.id).map((domain) => [domain.spec.host, domain]));
    await writeAll([...hosts], ([host, certificate]) =>
      this.write(cluster, { host, restored: !chosen.has(host) || undefined }, certificate, stored.get(host)),
    );
    await writeAll(
      [...stored.values()].filter(({ spec }) => !hosts.has(spec.host)),
      (domain) => this.remove(domain),
    );
  }

  async removeAll(clusterId: string): Promise<void> {
    await writeAll(this.of(clusterId), (domain) => this.remove(domain));
  }

  /** A merge patch, in which null removes a field. */
  async patchStatus(
    { metadata }: Domain,
    status: { [K in keyof DomainStatus]?: DomainStatus[K] | null },
  ): Promise<Domain> {
    const patch = { metadata: { uid: metadata.uid }, status };
    return this.informer.observe(await this.hosting.api.patch(Domains, metadata, patch, 'status'));
  }

  private async write(
    cluster: Cluster,
    { host, restored }: Pick<DomainSpec, 'host' | 'restored'>,
    certificate: Certificate | undefined,
    stored?: Domain,
  ): Promise<void> {
    const { api, namespace } = this.hosting;
    const { id, account } = cluster.spec;
    const metadata = { namespace, name: domainName(id, host), labels: { [LABELS.clusterId]: id } };
    const spec = { cluster: refOf(cluster), account, host, restored };
    // The Domain is created before its Secret, so that no Secret is left without one.
    const domain = stored ?? this.informer.observe(await api.create(Domains, { metadata, spec }));
    if (domain.spec.restored !== restored)
      this.informer.observe(await api.patch(Domains, metadata, { spec: { restored: restored ?? null } }));
    if (domain.spec.certificate?.digest === certificate?.summary.digest) return;
    const secret = certificateSecret(domain, 'tenant');
    await (certificate
      ? secret.write(api, { cert: certificate.cert, key: certificate.key })
      : secret.delete(api));
    this.informer.observe(
      await api.patch(Domains, metadata, { spec: { certificate: certificate?.summary ?? null } }),
    );
  }

  private async remove(domain: Domain): Promise<void> {
    const { api } = this.hosting;
    for (const source of CERTIFICATE_SOURCES)
      await certificateSecret(domain, source)
        .delete(api)
        .catch((error: unknown) => {
          // A deleted account's namespace takes its Secrets with it, and also our permission to delete them.
          const isGone =
            error instanceof KubeError &&
            error.status === 403 &&
            !this.hosting.cluster(domain.spec.cluster.id);
          if (!isGone) throw error;
        });
    await api.delete(Domains, domain.metadata);
  }
}
