import { setTimeout as sleep } from 'node:timers/promises';
import { createControlPlaneLease, isForbidden } from '@ebbtide/clusters';
import { atStart, ifAbsent, Namespaces, pathOf, watch } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { ANNOTATIONS, homeNamespace, isDeleting, LABELS } from '@ebbtide/sdk';
import { applyManifest } from '@ebbtide/tenant-objects';
import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import { GatewaySettings } from '../settings';

/** The manifest's RoleBindings permit us to apply its other objects, but take a moment to have effect. */
const BINDING_LAG_MS = 5_000;
/** The key that stands for every namespace. */
const ALL = '*';
const AT_ONCE = 16;
const POD_SECURITY = { 'pod-security.kubernetes.io/enforce': 'restricted' };

/** Manages each account's namespace in the hosting cluster, and applies `EBBTIDE_HOME_MANIFEST` to it. */
@Injectable()
export class AccountNamespaces {
  private hasListedClusters = false;
  private readonly applied = new Map<string, Promise<void>>();

  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
  ) {
    if (!hosting.manages(undefined)) return;
    hosting.leadership.controller({
      name: 'homes',
      // The manifest may have changed since the last leader.
      for: atStart(() => ALL),
      // A Cluster may have been created or restored by the operator, in a namespace that no sign-in has prepared.
      watches: [
        watch(
          hosting.clusters,
          ({ metadata }, { previous }) => this.hasListedClusters && !previous && metadata.namespace,
        ),
      ],
      reconcile: async (key) => void (await (key === ALL ? this.applyAll() : this.ensureManifest(key))),
    });
  }

  /** The control-plane service may lead once it has its rights wherever a control plane is running. */
  private async applyAll(): Promise<void> {
    const { api, namespace, clusters } = this.hosting;
    const failures: unknown[] = [];
    const applyTo = (names: string[]): Promise<unknown> =>
      pLimit(AT_ONCE).map(new Set(names), (name) =>
        this.ensureManifest(name).catch((error: unknown) => failures.push(error)),
      );
    this.hasListedClusters = true;
    const all = clusters.list();
    await applyTo(all.flatMap(({ metadata, status }) => (status.instance ? metadata.namespace : [])));
    await createControlPlaneLease(api, namespace);
    if (!this.settings.homeManifest) return;
    const { items } = await api.list(Namespaces, { labelSelector: `${LABELS.purpose}=home` });
    const labelled = items.filter((each) => !isDeleting(each)).map(({ metadata }) => metadata?.name ?? '');
    await applyTo([...all.map(({ metadata }) => metadata.namespace), ...labelled]);
    if (failures.length > 0) throw failures[0];
  }

  async ensure(account: string): Promise<void> {
    const name = homeNamespace(account);
    const labels = { [LABELS.purpose]: 'home', ...POD_SECURITY };
    const metadata = { name, labels, annotations: { [ANNOTATIONS.account]: account } };
    await this.hosting.api.apply(Namespaces, { metadata }, 'gateway');
    // The namespace may have been deleted and created again since the manifest was applied.
    this.applied.delete(name);
    await this.ensureManifest(name);
  }

  /** Applies the manifest, once for each namespace in the life of this process. */
  ensureManifest(namespace: string): Promise<void> {
    const work =
      this.applied.get(namespace) ??
      this.apply(namespace).catch((error: unknown) => {
        this.applied.delete(namespace);
        throw error;
      });
    this.applied.set(namespace, work);
    return work;
  }

  async exists(name: string): Promise<boolean> {
    const existing = await this.hosting.api.get(Namespaces, { name });
    return existing !== undefined && !isDeleting(existing);
  }

  /** Deletes a namespace that we have already emptied. Resolves to true once it is gone. */
  async remove(name: string): Promise<boolean> {
    const { api } = this.hosting;
    const existing = await api.get(Namespaces, { name });
    if (!existing) return true;
    if (!isDeleting(existing)) await api.delete(Namespaces, { name });
    // In this runtime the hosting cluster has no namespace controller, so we remove the namespace's finalizer.
    else if (this.settings.runtime === 'process')
      await api
        .call('PUT', pathOf(Namespaces, { name }, 'finalize'), { body: { ...existing, spec: {} } })
        .catch(ifAbsent);
    return false;
  }

  private async apply(namespace: string): Promise<void> {
    const objects = (this.settings.homeManifest ?? []).map((object) => ({
      ...object,
      metadata: { ...object.metadata, namespace },
    }));
    // No control plane can start before its NetworkPolicy and quotas are there.
    const last = objects.filter(
      ({ kind, metadata }) => kind === 'RoleBinding' && metadata.name === 'ebbtide-control-plane',
    );
    for (const giveUpAt = this.hosting.clock.now() + BINDING_LAG_MS; ; await sleep(100)) {
      try {
        await applyManifest(
          this.hosting.api,
          objects.filter((object) => !last.includes(object)),
        );
        return await applyManifest(this.hosting.api, last);
      } catch (error) {
        if (!isForbidden(error) || this.hosting.clock.now() > giveUpAt) throw error;
      }
    }
  }
}
