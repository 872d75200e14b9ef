import type { ReactNode } from 'react';
import {
  idleAfterMsOf,
  isAsleep,
  isHibernating,
  isInService,
  MAX_WAKES_KEPT,
  MAX_WAKES_PER_DAY,
  trafficWakesOn,
  withVisibleControls,
  type Cluster,
  type Wake,
} from '@ebbtide/sdk/browser';
import { clock, counted, outOf } from '../format';
import { Confirm } from '../parts/dialog';
import { Card, Table } from '../parts/layout';
import { Message } from '../parts/notice';
import { useNow, useQuery } from '../query';
import { call } from '../session/session';
import { useRefreshes } from '../refreshes';
import { SettingsForm, type Setting } from './settings-form';

const SETTINGS: Record<string, Setting> = {
  idleAfter: {
    label: 'Hibernate after',
    hint: 'How long it is unused first, such as 15m. Turning this off wakes a cluster that hibernates.',
    placeholder: 'never',
    of: ({ spec }) => spec.idleAfter,
  },
  maxWakesPerDay: {
    label: 'Most wakes a day',
    hint: `0 to ${MAX_WAKES_PER_DAY}. It limits only wakes by Ingresses and load balancers, in a UTC day.`,
    placeholder: 'no limit',
    isNumber: true,
    of: ({ spec }) => spec.maxWakesPerDay,
  },
};

const CAUSES: Record<Wake['cause'], string> = {
  Ingress: 'An Ingress',
  LoadBalancer: 'A load balancer',
  KubernetesAPI: 'The Kubernetes API',
  CronJob: 'A CronJob',
  Pod: 'A pod',
  Owner: 'Its owner',
};

export function Hibernation({ cluster }: { cluster: Cluster }): ReactNode {
  const { name } = cluster.metadata;
  const isRunning = isInService(cluster) && cluster.status.phase === 'Ready' && !isHibernating(cluster);
  const hibernate = isRunning && (
    <Confirm verb="Hibernate" subject={name} onConfirm={() => call((client) => client.sleepCluster(name))}>
      Its pods are stopped and its nodes released now, even if it is answering requests. Durable volumes keep
      their data, and the contents of emptyDir volumes are lost. The next request wakes it.
    </Confirm>
  );
  return (
    <>
      <Card title="Hibernation" aside={hibernate}>
        <p>{stateText(cluster)}</p>
        {isRunning && <Use cluster={cluster} />}
        <p className="muted">
          A cluster that hibernates stops its pods and rents no node, and the next request starts them again.
          Work in the background, such as a queue consumer's, does not count as use, and waits for the next
          wake.
        </p>
        <SettingsForm cluster={cluster} settings={SETTINGS} />
      </Card>
      <Wakes cluster={cluster} />
    </>
  );
}

function stateText(cluster: Cluster): string {
  const { hibernation } = cluster.status;
  if (!isInService(cluster)) return 'It is off, so it neither hibernates nor wakes.';
  if (hibernation?.wokenAt) return 'It is waking.';
  if (hibernation) return `It has been hibernating since ${clock(Date.parse(hibernation.since), true)}.`;
  if (isAsleep(cluster)) return 'It is asleep, and rents no node.';
  return idleAfterMsOf(cluster) === Infinity
    ? 'It does not hibernate by itself.'
    : `It hibernates once it has been unused for ${cluster.spec.idleAfter ?? ''}.`;
}

/** What keeps a running cluster from hibernating, or else when it will. */
function Use({ cluster: { metadata } }: { cluster: Cluster }): ReactNode {
  const version = `${metadata.resourceVersion} ${useRefreshes(10_000)}`;
  const { value, error } = useQuery(
    async (client) => (await client.explain(metadata.name)).hibernation,
    version,
  );
  if (error) return <p className="muted">It is not known whether it is in use. {error}</p>;
  if (!value) return null;
  const lines = [
    ...value.use.map((use) => `In use: ${use}`),
    ...(value.at ? [`It hibernates on ${clock(Date.parse(value.at), true)}, unless it is used.`] : []),
  ];
  return lines.map((line) => (
    <p key={line}>
      <Message>{line}</Message>
    </p>
  ));
}

function Wakes({ cluster }: { cluster: Cluster }): ReactNode {
  const { wakes = [] } = cluster.status;
  const { maxWakesPerDay } = cluster.spec;
  const today = trafficWakesOn(cluster, useNow(60_000));
  const count =
    maxWakesPerDay === undefined ? counted(today, 'wake') : `${outOf(today, maxWakesPerDay)} wakes`;
  return (
    <Card
      title="Wakes from hibernation"
      aside={<span className="muted">{count} by traffic today (UTC)</span>}
    >
      <Table
        rows={wakes}
        keyOf={({ at }) => at}
        empty="It has never been woken from hibernation."
        columns={{
          Time: ({ at }) => clock(Date.parse(at), true),
          Cause: ({ cause }) => CAUSES[cause],
          Detail: ({ detail = '' }) => <span className="long">{withVisibleControls(detail)}</span>,
        }}
      />
      {wakes.length >= MAX_WAKES_KEPT && <small>Only the last {MAX_WAKES_KEPT} wakes are kept.</small>}
    </Card>
  );
}
