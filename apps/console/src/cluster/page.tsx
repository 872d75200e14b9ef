import { useEffect, useState, type ReactNode } from 'react';
import {
  isAsleep,
  isDeleting,
  isHibernating,
  isInService,
  isOverWakeCap,
  troubleOf,
  versionOf,
  type AccountReport,
  type Cluster,
} from '@ebbtide/sdk/browser';
import { clock } from '../format';
import { live } from '../live';
import { Confirm } from '../parts/dialog';
import { useWork } from '../parts/form';
import { Empty, Loading, Notice } from '../parts/notice';
import { linkTo, useTitle } from '../route';
import { call } from '../session/session';
import { useStore } from '../store';
import { EndOfLife } from './end-of-life';
import { ExpiryWarning } from './lifetime';
import { addressOf, State } from './state';
import { Tabs } from './tabs';

/** A new cluster may take a moment to appear in the stream, so wait this long before saying that it is missing. */
const LAG_MS = 1_000;

interface Props {
  me: AccountReport;
  address: string;
  tab: string;
}

export function ClusterPage({ me, address, tab }: Props): ReactNode {
  const [name = ''] = address.split('@');
  useTitle(name);
  const cluster = useStore(live, (now) =>
    now.clusters?.find((each) => addressOf(each, me.account) === address),
  );
  const isSynced = useStore(live, (now) => now.clusters !== undefined);
  const [hasWaited, setWaited] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setWaited(true), LAG_MS);
    return () => clearTimeout(timer);
  }, []);

  if (!cluster)
    return (
      <>
        <h1>{name}</h1>
        {isSynced && hasWaited ? (
          <Empty>
            You have no such cluster. <a href={linkTo()}>See those that you have.</a>
          </Empty>
        ) : (
          <Loading />
        )}
      </>
    );
  const isOwn = cluster.spec.account === me.account;
  const { status } = cluster;
  const trouble = troubleOf(cluster);
  const wake = wakeText(cluster);
  return (
    <div key={cluster.spec.id}>
      <div className="bar">
        <div className="titled">
          <h1>{name}</h1>
          <span role="status">
            <State of={cluster} />
          </span>
        </div>
        {isOwn && !isDeleting(cluster) && <Actions cluster={cluster} />}
      </div>
      <p className="muted">
        Kubernetes {versionOf(cluster)}. {cluster.spec.protected && 'It is protected against deletion. '}
        {wake || (!trouble && status.message)}
      </p>
      {trouble && <Notice tone="bad">{trouble}</Notice>}
      <ExpiryWarning cluster={cluster} />
      <EndOfLife cluster={cluster} isOwn={isOwn} />
      {!isOwn && (
        <Notice tone="good">{`It is shared with you, with the role ${cluster.spec.grants[0]?.role ?? 'view'}. For kubectl, run \`ebb kubeconfig ${address} --merge\`.`}</Notice>
      )}
      <Tabs cluster={cluster} address={address} isOwn={isOwn} tab={tab} />
    </div>
  );
}

function wakeText(cluster: Cluster): string | undefined {
  const hibernates = isHibernating(cluster) && isInService(cluster);
  if (!hibernates && !isAsleep(cluster)) return undefined;
  const { wakeAt } = cluster.status;
  const isCapped = hibernates && isOverWakeCap(cluster, Date.now());
  const cron = wakeAt ? `, or for its CronJob at ${clock(Date.parse(wakeAt), true)}` : '';
  return isCapped
    ? `Traffic has reached today's limit of wakes. It wakes at the next request to its API${cron}.`
    : `It wakes at the next request${cron}.`;
}

function Actions({ cluster }: { cluster: Cluster }): ReactNode {
  const { name } = cluster.metadata;
  const { running } = cluster.spec;
  const work = useWork();
  const switchTo = (on: boolean): Promise<unknown> =>
    call((client) => client.updateCluster(name, { running: on }));
  async function remove(): Promise<void> {
    await call((client) => client.deleteCluster(name));
    location.hash = linkTo();
  }
  return (
    <>
      <div className="actions">
        {(!running || isAsleep(cluster) || isHibernating(cluster)) && (
          <button
            type="button"
            className="primary"
            aria-disabled={work.busy}
            onClick={() => void work.run(() => switchTo(true))}
          >
            {running ? 'Wake' : 'Switch on'}
          </button>
        )}
        {running && (
          <Confirm verb="Switch off" subject={name} onConfirm={() => switchTo(false)}>
            Its nodes are released, whatever runs on them, and no request wakes it. Its data and durable
            volumes stay.
          </Confirm>
        )}
        {!cluster.spec.protected && (
          <Confirm verb="Delete" subject={name} onConfirm={remove} requiresName>
            Its nodes are released, and its data, volumes, secrets and stored backups are erased for good.
          </Confirm>
        )}
      </div>
      {work.outcome}
    </>
  );
}
