import type { ReactNode } from 'react';
import { troubleOf, type BidderReport } from '@ebbtide/sdk/browser';
import { State } from '../cluster/state';
import { live } from '../live';
import { Accounts } from '../operator/accounts';
import { Admission } from '../operator/admission';
import { Badge, Card, QueryTable, type Tone } from '../parts/layout';
import { Message } from '../parts/notice';
import { useNow, useQuery } from '../query';
import { useTitle } from '../route';
import { useStore } from '../store';

const BIDDER_TONES: Record<BidderReport['state'], Tone> = {
  trusted: 'good',
  excluded: 'busy',
  unreachable: 'bad',
  untrusted: 'calm',
  denied: 'calm',
};

/** Nothing announces a change of a vouch or of a DID document. */
const REFETCH_MS = 15_000;

export function OperatorPage(): ReactNode {
  useTitle('Operator');
  const version = useStore(live, (now) => now.hints['installation'] ?? 0);
  const failing = useQuery((client) => client.listFailingClusters(), version);
  const period = Math.floor(useNow(REFETCH_MS) / REFETCH_MS);
  const accounts = useQuery((client) => client.listAccounts(), `${version} ${period}`);
  // Listing bidders queries every bidder's PDS, so refetch only when the number of nodes changes.
  const nodes = accounts.value?.reduce((sum, { used }) => sum + used.nodes, 0) ?? 0;
  const bidders = useQuery((client) => client.listBidders(), nodes);
  const nameOf = (did: string): string =>
    accounts.value?.find(({ account }) => account === did)?.handle ?? did;
  return (
    <>
      <h1>Operator</h1>
      <Card title="Failing clusters">
        <QueryTable
          query={failing}
          keyOf={({ spec }) => spec.id}
          empty="Every cluster can start, and can rent."
          columns={{
            Cluster: ({ metadata }) => <strong>{metadata.name}</strong>,
            Owner: ({ spec }) => nameOf(spec.account),
            State: (cluster) => <State of={cluster} />,
            Why: (cluster) => <Message>{troubleOf(cluster) ?? ''}</Message>,
          }}
        />
      </Card>
      <Admission onChange={accounts.again} />
      <Accounts query={accounts} />
      <Card title="Bidders">
        <QueryTable
          query={bidders}
          keyOf={({ did }) => did}
          empty="No bidder is known. List some in the settings, or vouch for one."
          columns={{
            Bidder: ({ did, reason }) => (
              <>
                {did}
                <small className="line">{reason}</small>
              </>
            ),
            State: ({ state }) => <Badge tone={BIDDER_TONES[state]}>{state}</Badge>,
            'Nodes that stayed': ({ record }) => record.stayed,
            Failed: ({ record }) => record.failed,
            'Joins in': ({ record }) => (record.joinSeconds === undefined ? '–' : `${record.joinSeconds} s`),
          }}
        />
      </Card>
    </>
  );
}
