import { createControlPlaneLease } from '@ebbtide/clusters';
import { allOf } from '@ebbtide/concurrency';
import { atStart, Namespaces, watch } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { isDeleting, LABELS } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import { AccountNamespaces } from '../accounts/account-namespaces';
import { GatewaySettings } from '../settings';

/** The queue key that stands for every namespace. */
const ALL = '*';
const AT_ONCE = 16;

/** Applies `EBBTIDE_HOME_MANIFEST` to existing accounts' namespaces, and lets the control-plane service lead. */
@Injectable()
export class NamespaceReconciler {
  private hasListedClusters = false;

  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly namespaces: AccountNamespaces,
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
      reconcile: async (key) => void (await (key === ALL ? this.reconcileAll() : this.reconcile(key))),
    });
  }

  private async reconcileAll(): Promise<void> {
    const { api, namespace, clusters } = this.hosting;
    const limit = pLimit(AT_ONCE);
    const reconcileEach = (names: string[]): Promise<unknown> =>
      allOf([...new Set(names)].map((name) => limit(() => this.reconcile(name))));
    this.hasListedClusters = true;
    const all = clusters.list();
    // The control-plane service may lead once it has its rights wherever a control plane is running. One namespace's
    // failure must not stop that, and the namespace is tried again below.
    const running = all.filter(({ status }) => status.instance);
    await reconcileEach(running.map(({ metadata }) => metadata.namespace)).catch(() => undefined);
    await createControlPlaneLease(api, namespace);
    if (!this.settings.homeManifest) return;
    const { items } = await api.list(Namespaces, { labelSelector: `${LABELS.purpose}=home` });
    const labelled = items.filter((each) => !isDeleting(each)).map(({ metadata }) => metadata?.name ?? '');
    await reconcileEach([...all.map(({ metadata }) => metadata.namespace), ...labelled]);
  }

  /** A failure is not retried once the namespace is gone or being deleted, since it would then never succeed. */
  private reconcile(name: string): Promise<void> {
    return this.namespaces.ensureManifest(name).catch(async (error: unknown) => {
      if (await this.namespaces.exists(name)) throw error;
    });
  }
}
