import type { ReactNode } from 'react';
import {
  isHibernating,
  isInService,
  isOverWakeCap,
  type Cluster,
  type UrlReport,
} from '@ebbtide/sdk/browser';
import { Copy } from '../parts/copy';
import { Card } from '../parts/layout';
import { Loaded, Message } from '../parts/notice';
import type { Query } from '../query';
import { shortName } from './run-state';

/** A wildcard host is no place to go to, and a load balancer may speak any protocol. */
const LINKABLE = /^https:\/\/[a-z0-9.-]+(:\d+)?$/;

export function Addresses({ cluster, urls }: { cluster: Cluster; urls: Query<UrlReport[]> }): ReactNode {
  const remark = remarkOn(cluster);
  return (
    <Card title="Addresses" aside={remark && !!urls.value?.length && <small>{remark}</small>}>
      <Loaded query={urls}>
        {(all) =>
          all.length === 0 ? (
            <p className="muted">It has none. An Ingress or a Service of type LoadBalancer gets one.</p>
          ) : (
            <ul className="addresses">
              {all.map((each) => (
                <Address key={`${each.namespace} ${each.name} ${each.url} ${each.port ?? ''}`} {...each} />
              ))}
            </ul>
          )
        }
      </Loaded>
    </Card>
  );
}

function remarkOn(cluster: Cluster): string | undefined {
  if (!isInService(cluster)) return 'Nothing is served while the cluster is off.';
  if (!isHibernating(cluster)) return undefined;
  return isOverWakeCap(cluster, Date.now())
    ? 'Requests do not wake the cluster until midnight UTC.'
    : 'A request wakes the cluster.';
}

function Address({ kind, namespace, name, url, port, problems = [] }: UrlReport): ReactNode {
  return (
    <li>
      <div>
        {LINKABLE.test(url) ? (
          <a href={url} target="_blank" rel="noreferrer">
            {url}
          </a>
        ) : (
          <strong>{url}</strong>
        )}
        <small className="line">
          {kind} {shortName(`${namespace}/${name}`)}
          {port !== undefined && `, port ${port}`}
        </small>
        {problems.map((problem, index) => (
          <small key={index} className="line problem">
            <Message>{problem}</Message>
          </small>
        ))}
      </div>
      <Copy subject={url} text={url} />
    </li>
  );
}
