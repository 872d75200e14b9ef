import { createServer, type IncomingMessage, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { Clock } from '@ebbtide/clock';
import { GuardedHttp } from '@ebbtide/guarded-http';
import { readRecord, StackNetwork, type StackFolder } from '@ebbtide/local-stack';
import * as market from '@ebbtide/market';
import { messageOf } from '@ebbtide/sdk';
import { listen } from '@ebbtide/sockets';

const { NSID, strongRef } = market;

/** A bidder that writes every record of a contract, and boots nothing. */
export class PaperBidder {
  private readonly server: Server = createServer((request, response) => {
    this.answer(request).then(
      (body) => response.end(JSON.stringify(body)),
      (error: unknown) => response.writeHead(503).end(JSON.stringify({ message: messageOf(error) })),
    );
  });

  constructor(
    private readonly reader: market.MarketReader,
    private readonly self: market.Participant,
  ) {}

  private get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  async start(): Promise<void> {
    await listen(this.server, { host: '127.0.0.1', port: 0 });
    await this.self.overwrite(market.Offerings, 'self', {
      appliesTo: [NSID.vm],
      endpoints: [{ kind: 'https', address: this.url }],
    });
  }

  stop(): void {
    this.server.close().closeAllConnections();
  }

  private async answer(request: IncomingMessage): Promise<object> {
    const body = await json(request);
    if (request.url?.endsWith(NSID.submitRfp)) return this.bid(market.SubmitRfp.input.parse(body));
    if (request.url?.endsWith(NSID.submitAccept)) return this.receipt(market.SubmitAccept.input.parse(body));
    return { ok: true };
  }

  private async bid({ rfpUri: uri, rfpCid: cid }: market.InputOf<typeof market.SubmitRfp>): Promise<object> {
    const key = market.bidKey(this.self.did, { uri, cid });
    const [config, terms] = await Promise.all([
      this.self.create(market.Configs, `${key}-config`, {
        issuer_uri: this.url,
        subject: market.SUBJECT_TEMPLATE,
      }),
      this.self.create(market.FreeTerms, `${key}-payload`, { reason: 'free' }, 'signed'),
    ]);
    const fields = { rfp: strongRef({ uri, cid }), payload: strongRef(terms), config: strongRef(config) };
    const bid = await this.self.create(market.Bids, key, fields, 'signed');
    return { ok: true, bidUri: bid.uri, bidCid: bid.cid };
  }

  private async receipt({
    acceptUri: uri,
    acceptCid: cid,
  }: market.InputOf<typeof market.SubmitAccept>): Promise<object> {
    const accept = await this.reader.follow({ uri, cid }, market.Accepts);
    const { rfp, bid } = accept.value;
    const fields = {
      $type: NSID.receipt,
      createdAt: new Date().toISOString(),
      rfp,
      bid,
      accept: strongRef(accept),
    };
    const binding = market.receiptBinding(fields, accept.value, market.authorOf(accept));
    return market.plainRef(
      await this.self.create(
        market.Receipts,
        market.receiptKey(accept),
        { ...fields, cid: binding },
        'signed',
      ),
    );
  }
}

/** Points the offering of the stack's bidder at one that boots nothing. */
export async function takeOverBidder(stack: StackFolder): Promise<PaperBidder> {
  const { block, accounts } = readRecord(stack);
  const account = accounts['bidder-1'];
  if (!account) throw new Error('The stack has no bidder.');
  const reader = new market.MarketReader(
    new GuardedHttp(['127.0.0.0/8']),
    `http://${new StackNetwork(block).address('plc')}`,
    new Clock(),
  );
  const credentials = { ...account, attestationKey: await market.generateAttestationKey() };
  const bidder = new PaperBidder(reader, new market.Participant(reader, credentials, 'bidder_attestation'));
  await bidder.start();
  return bidder;
}
