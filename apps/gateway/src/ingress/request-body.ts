import { buffer } from 'node:stream/consumers';
import type { Writable } from 'node:stream';
import { ANSWERS, send, type Answer } from './answers';
import { hasBody, isGrpc, wasReset, type Exchange } from './exchange';

/** A body up to this size is read before a pod is chosen, so that the request can go to another if it was not received. */
const MAX_KEPT_BYTES = 64 * 1_024;
const BODY_STALL_MS = 60_000;

/** The body of one request, with its limits of size and time. A gRPC call may stream for ever, and has neither. */
export class RequestBody {
  /** Whether the body is passed on as it arrives, and so can be sent only once. */
  readonly isStreamed: boolean;
  /** The headers that frame it in HTTP/1.1. */
  readonly framing: Record<string, string>;
  private kept: Promise<Buffer> | undefined;

  constructor(
    private readonly exchange: Exchange,
    private readonly maxBytes: number,
  ) {
    const { request, upgrade } = exchange;
    const length = upgrade ? undefined : request.headers['content-length'];
    const isChunked = !upgrade && length === undefined && hasBody(request);
    this.isStreamed = isChunked || Number(length) > MAX_KEPT_BYTES;
    this.framing =
      length === undefined
        ? isChunked
          ? { 'transfer-encoding': 'chunked' }
          : {}
        : { 'content-length': length };
  }

  /** The whole body, unless it is streamed or absent. Rejects if the client gives up or is too slow. */
  read(): Promise<Buffer> | undefined {
    if (this.isStreamed || !Number(this.framing['content-length'])) return undefined;
    if (this.kept) return this.kept;
    const timer = setTimeout(() => this.refuse(ANSWERS.tooSlow), BODY_STALL_MS);
    const whole = (content: Buffer): Buffer => {
      if (content.length !== Number(this.framing['content-length'])) throw new Error('The client gave up.');
      return content;
    };
    return (this.kept = buffer(this.exchange.request)
      .then(whole)
      .finally(() => clearTimeout(timer)));
  }

  pipeTo(pod: Writable): void {
    const { request } = this.exchange;
    request.pipe(pod, { end: false });
    // Node also ends an HTTP/2 request that its client has reset, and the pod must not take that body for complete.
    request.once('end', () =>
      wasReset(request) ? pod.destroy(new Error('The client gave up.')) : pod.end(),
    );
    // Many clients read no response until they have sent everything, so what the pod does not want is discarded.
    pod.once('close', () => request.unpipe(pod).resume());
    if (isGrpc(request)) return;
    let bytes = 0;
    // A pod that reads slowly is not the client's fault.
    const timer = setTimeout(
      () => (pod.writableNeedDrain ? timer.refresh() : this.refuse(ANSWERS.tooSlow, pod)),
      BODY_STALL_MS,
    );
    const stop = (): void => clearTimeout(timer);
    request.once('end', stop).once('close', stop);
    request.on('data', (chunk: Buffer) => {
      timer.refresh();
      if (bytes <= this.maxBytes && (bytes += chunk.length) > this.maxBytes)
        this.refuse(ANSWERS.tooLarge, pod);
    });
  }

  private refuse(answer: Answer, pod?: Writable): void {
    send(this.exchange, answer);
    pod?.destroy(new Error(answer.text));
    // The answer needs a moment to leave.
    setTimeout(() => this.exchange.request.destroy(), 1_000).unref();
  }
}
