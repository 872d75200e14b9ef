import type { ClientHttp2Stream } from 'node:http2';
import { answersOf, framed } from './grpc';
import { bytesIn, fieldsOf, integerIn } from '../protobuf';
import type { ReadBudget } from './read-budget';
import { USERS_CHANGED } from './upstream';

// The numbers of fields in etcd's rpc.proto.
const REQUEST = { create: 1 };
const RESPONSE = { created: 3, cancelReason: 6 };

/**
 * Relays one Watch stream, and yields the responses for the API server. Events are never delayed, since a slow watcher
 * costs etcd more. They are charged to the rate limit, which delays new watches after one that replayed much history.
 */
export async function* relayWatches(
  requests: AsyncIterable<Buffer>,
  call: ClientHttp2Stream,
  budget: ReadBudget,
): AsyncGenerator<Buffer> {
  // The create requests that await a response. etcd answers them in order.
  const unanswered: Buffer[] = [];
  const create = (request: Buffer): void => {
    unanswered.push(request);
    call.write(framed(request));
  };
  const forward = async (): Promise<void> => {
    for await (const request of requests) {
      if (fieldsOf(request)[0]?.number === REQUEST.create)
        await budget.untilAvailable().then(() => create(request));
      else call.write(framed(request));
    }
    call.end();
  };
  forward().catch((error: Error) => call.destroy(error));

  for await (const answer of answersOf(call)) {
    budget.charge(answer.length);
    const fields = unanswered.length > 0 ? fieldsOf(answer) : [];
    const request = integerIn(fields, RESPONSE.created) ? unanswered.shift() : undefined;
    // Retry here, since the API server would pass this error on to its client.
    if (request && bytesIn(fields, RESPONSE.cancelReason).includes(USERS_CHANGED)) create(request);
    else yield answer;
  }
}
