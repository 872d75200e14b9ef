import type { Informer } from '@ebbtide/controller-kit';
import { Hosting, isUnchanged } from '@ebbtide/hosting';
import { LABELS, restrictsAccess, Routes, type Route, type RouteSpec } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { writeAll } from '../writes';

/** The Routes of all clusters. A Route is named after the first label of its generated host name. */
@Injectable()
export class StoredRoutes {
  readonly informer: Informer<Route>;
  readonly of: (clusterId: string) => Route[];

  constructor(private readonly hosting: Hosting) {
    this.informer = hosting.watch(Routes, { namespace: hosting.namespace });
    this.of = this.informer.index(({ spec }) => spec.cluster.id);
  }

  /**
   * Makes a cluster's Routes equal to these. A Route that restricts access is written first and deleted last, so that
   * its paths never fall to an open Route on the same host.
   */
  async replaceAll(clusterId: string, specs: readonly RouteSpec[]): Promise<void> {
    const { api, namespace } = this.hosting;
    const surplus = new Map(this.of(clusterId).map((route) => [route.metadata.name, route]));
    const write = async (spec: RouteSpec): Promise<void> => {
      const [name = ''] = spec.hostname.split('.');
      const stored = surplus.get(name);
      surplus.delete(name);
      if (stored && isUnchanged(stored.spec, spec)) return;
      const metadata = { namespace, name, labels: { [LABELS.clusterId]: clusterId } };
      this.informer.observe(
        await (stored ? api.replace(Routes, { ...stored, spec }) : api.create(Routes, { metadata, spec })),
      );
    };
    for (const first of [true, false])
      await writeAll(
        specs.filter((spec) => restrictsAccess(spec) === first),
        write,
      );
    for (const last of [false, true])
      await writeAll(
        [...surplus.values()].filter(({ spec }) => restrictsAccess(spec) === last),
        ({ metadata }) => api.delete(Routes, metadata),
      );
  }
}
