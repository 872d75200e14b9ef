import { useState, type ReactNode } from 'react';
import type { Cluster, WorkloadList } from '@ebbtide/sdk/browser';
import { counted, number } from '../format';
import { Badge, Card, Named, Table } from '../parts/layout';
import { Message } from '../parts/notice';
import { shortName, TONES, workloadIn } from './run-state';

const SHOWN = 10;

interface Props {
  cluster: Cluster;
  /** Undefined if the cluster's workloads have never been seen. */
  list: WorkloadList | undefined;
  /** False if the list is the one that was last recorded. */
  isCurrent: boolean;
}

export function Workloads({ cluster, list, isCurrent }: Props): ReactNode {
  const [showsAll, setShowsAll] = useState(false);
  if (!list)
    return (
      <Card title="Workloads">
        <p className="muted">They will be listed once the control plane runs.</p>
      </Card>
    );
  const { items, more } = list;
  const rows = showsAll ? items : items.slice(0, SHOWN);
  return (
    <Card title="Workloads" aside={!isCurrent && <small>As last seen while the control plane ran.</small>}>
      <div className="workloads">
        <Table
          rows={rows.map((seen) => workloadIn(cluster, seen, isCurrent))}
          keyOf={({ kind, namespace, name }) => `${kind} ${namespace} ${name}`}
          empty="It has none."
          columns={{
            Workload: ({ kind, namespace, name }) => (
              <Named name={shortName(`${namespace}/${name}`)} detail={kind} />
            ),
            State: ({ health, state, reason }) => (
              <>
                <Badge tone={TONES[health]}>{state}</Badge>
                {reason && (
                  <small className="line">
                    <Message>{reason}</Message>
                  </small>
                )}
              </>
            ),
            Ready: ({ ready, wanted }) =>
              wanted + ready > 0 ? `${number(ready)} of ${number(wanted)}` : '–',
            Image: ({ image }) => <code>{image}</code>,
          }}
        />
      </div>
      {rows.length < items.length ? (
        <button type="button" className="plain" onClick={() => setShowsAll(true)}>
          Show {counted(items.length - rows.length, 'more workload')}
        </button>
      ) : (
        more && <small>The list leaves out {counted(more, 'workload')}, which kubectl can show.</small>
      )}
    </Card>
  );
}
