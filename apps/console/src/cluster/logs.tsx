import { useState, type ReactNode } from 'react';
import { keepsLogs, withVisibleControls, type Cluster, type KeptLog } from '@ebbtide/sdk/browser';
import { bytes, clock, number } from '../format';
import { Form } from '../parts/form';
import { Card, Table } from '../parts/layout';
import { Empty, Loaded } from '../parts/notice';
import { useQuery } from '../query';
import { linkTo, useRoute } from '../route';
import { call } from '../session/session';
import { LogView, RunState } from './log-view';
import { useRefreshes } from '../refreshes';

const RUNS_SHOWN = 50;

export function Logs({
  cluster,
  address,
  isOwn,
}: {
  cluster: Cluster;
  address: string;
  isOwn: boolean;
}): ReactNode {
  const [, , , namespace, pod, id] = useRoute();
  const switchOn = (): Promise<unknown> =>
    call((client) => client.updateCluster(address, { keepLogs: true }));
  if (!keepsLogs(cluster))
    return (
      <Card title="Kept logs">
        <p className="muted">
          This cluster keeps no logs. Kept logs are stored unencrypted, where the operator can read them.
        </p>
        {isOwn && <Form action="Keep logs" onSubmit={switchOn} />}
      </Card>
    );
  return namespace && pod && id ? (
    <LogView key={id} address={address} namespace={namespace} pod={pod} id={id} />
  ) : (
    <Runs address={address} />
  );
}

function workloadOf({ owners }: KeptLog): string {
  const owner = owners.at(-1);
  return owner ? withVisibleControls(`${owner.kind.toLowerCase()}/${owner.name}`) : '';
}

function Runs({ address }: { address: string }): ReactNode {
  const runs = useQuery((client) => client.listLogs(address), useRefreshes(10_000));
  const [filter, setFilter] = useState('');
  const wanted = filter.trim().toLowerCase();
  const matching = (runs.value ?? [])
    .filter((run) => `${run.namespace}/${run.pod} ${run.container} ${workloadOf(run)}`.includes(wanted))
    .reverse();
  const search = (
    <input
      type="search"
      className="filter"
      aria-label="Filter"
      placeholder="Pod, workload or container"
      maxLength={320}
      value={filter}
      onChange={({ target }) => setFilter(target.value)}
    />
  );
  return (
    <Card title="Kept logs" aside={search}>
      <Loaded query={runs}>
        {(all) => (
          <Table
            rows={matching.slice(0, RUNS_SHOWN)}
            keyOf={({ id }) => id}
            empty={all.length > 0 ? 'No run matches the filter.' : 'No output of a container is kept.'}
            columns={{
              Pod: (run) => (
                <div className="long">
                  <a href={linkTo('clusters', address, 'logs', run.namespace, run.pod, run.id)}>
                    {run.namespace}/{run.pod}
                  </a>
                  <small className="line">{workloadOf(run)}</small>
                </div>
              ),
              Container: ({ container, restart }) =>
                restart > 0 ? `${container}, restart ${restart}` : container,
              State: (run) => <RunState of={run} />,
              Size: (run) => bytes(run.bytes),
              'Last change': ({ updatedAt }) => clock(Date.parse(updatedAt), true),
            }}
          />
        )}
      </Loaded>
      {matching.length > RUNS_SHOWN && (
        <Empty>
          These are the newest {RUNS_SHOWN} of {number(matching.length)} runs. The filter finds the others.
        </Empty>
      )}
    </Card>
  );
}
