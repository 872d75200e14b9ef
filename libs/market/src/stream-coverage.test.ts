import { Clock } from '@ebbtide/clock';
import { expect, it } from '@jest/globals';
import { MarketReader } from './reader';
import { whyUnheard } from './stream-coverage';

const [account, bidder] = ['a', 'b'].map((letter) => `did:plc:${letter.repeat(24)}`) as [string, string];
const STATUSES: Record<string, { status: number; body: unknown }> = {
  'without.test': { status: 404, body: { error: 'RepoNotFound' } },
  'throttled.test': { status: 200, body: { active: false } },
  'with.test': { status: 200, body: { active: true } },
  'broken.test': { status: 502, body: undefined },
};

function answer({ host, pathname }: URL) {
  const service = [{ id: '#atproto_pds', serviceEndpoint: 'https://pds.test' }];
  if (host === 'plc.test') return { status: 200, body: { id: pathname.slice(1), service } };
  if (pathname.endsWith('getRecord')) return { status: 400, body: { error: 'RecordNotFound' } };
  return pathname.endsWith('getRepoStatus') ? STATUSES[host] : { status: 200, body: { records: [] } };
}

const FIREHOSE = '/xrpc/com.atproto.sync.subscribeRepos';

it.each<[string[] | undefined, string[], RegExp | undefined]>([
  [[`wss://without.test${FIREHOSE}`], ['https://with.test'], /pds.test, is on no stream.*without.test/],
  [['https://without.test', 'wss://throttled.test'], [], /is on no stream/],
  [['wss://without.test', 'wss://with.test'], [], undefined],
  [['wss://without.test', 'wss://broken.test'], [], undefined],
  [['pds'], ['https://without.test'], undefined],
  [['wss://jetstream.test/subscribe'], [], undefined],
  [['wss://jetstream.test/subscribe'], ['https://without.test'], /is probably on no stream/],
  [['not a URL', 'file:///etc'], [], undefined],
  [undefined, ['https://without.test'], /is probably on no stream/],
  [undefined, ['https://with.test'], undefined],
  [undefined, [], undefined],
])(
  'for a bidder that follows %j, with the known relays %j, the verdict is %s',
  async (follows, relays, verdict) => {
    const reader = new MarketReader(
      { json: async (url: URL) => answer(url) } as any,
      'https://plc.test',
      new Clock(),
    );
    const reason = await whyUnheard(
      reader,
      account,
      { did: bidder, offering: { appliesTo: [], follows } },
      relays,
    );
    expect(reason).toEqual(verdict && expect.stringMatching(verdict));
  },
);
