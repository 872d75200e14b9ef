import type { Duplex } from 'node:stream';
import { isRefusedByNode, type ContainerOutput, type OutputRequest } from '@ebbtide/tunnel';
import * as z from 'zod';

const ANSWER_TIMEOUT_MS = 30_000;
/** An answer's size for each container, apart from its output. */
const OVERHEAD_BYTES = 512;
const SPARE_OBJECTS = 1_000;
const NEWLINE = 0x0a;

const outputSchema = z.union([
  z.object({ key: z.string(), cursor: z.string().max(64), base64: z.string(), skipped: z.boolean() }),
  z.object({ key: z.string(), tooLarge: z.literal(true) }),
]);

/** Asks one node's agent for its containers' output, over a stream that stays open. The agent is untrusted. */
export class AgentReader {
  /** True once the agent has turned out to have no such service. */
  isUnsupported = false;
  private isClosed = false;
  private connection: { stream: Duplex; chunks: AsyncIterator<Buffer> } | undefined;

  constructor(
    private readonly dial: () => Promise<Duplex>,
    /** Called with the size of all that the agent sends, whether or not it is valid. */
    private readonly onBytes: (count: number) => void,
  ) {}

  /** Calls must not overlap. The stream may have broken since the last call, so a failure on it is retried on a new one. */
  read(request: OutputRequest): Promise<ContainerOutput[]> {
    return this.connection
      ? this.exchange(request).catch(() => this.exchange(request))
      : this.exchange(request);
  }

  close(): void {
    this.isClosed = true;
    this.connection?.stream.destroy();
  }

  private async exchange(request: OutputRequest): Promise<ContainerOutput[]> {
    const { stream, chunks } = (this.connection ??= await this.connect());
    const timer = setTimeout(() => stream.destroy(new Error('the node did not answer')), ANSWER_TIMEOUT_MS);
    try {
      stream.write(`${JSON.stringify(request)}\n`);
      const maxLength = (request.maxBytes * 4) / 3 + (request.containers.length + 1) * OVERHEAD_BYTES;
      return parseAnswer(await this.readLine(chunks, maxLength), request);
    } catch (error) {
      stream.destroy();
      this.connection = undefined;
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  private async connect(): Promise<NonNullable<AgentReader['connection']>> {
    try {
      const stream = await this.dial();
      if (this.isClosed) stream.destroy();
      return { stream: stream.on('error', () => undefined), chunks: stream[Symbol.asyncIterator]() };
    } catch (error) {
      this.isUnsupported = isRefusedByNode(error);
      throw error;
    }
  }

  private async readLine(chunks: AsyncIterator<Buffer>, maxLength: number): Promise<string> {
    const parts: Buffer[] = [];
    for (let length = 0; parts.at(-1)?.at(-1) !== NEWLINE;) {
      const next = await chunks.next();
      if (next.done) throw new Error('the node closed the stream');
      this.onBytes(next.value.length);
      if ((length += next.value.length) > maxLength) throw new Error("the node's answer is too long");
      parts.push(next.value);
    }
    return Buffer.concat(parts).toString();
  }
}

function parseAnswer(line: string, { maxBytesEach, containers }: OutputRequest): ContainerOutput[] {
  let outputs: ContainerOutput[];
  try {
    // Base64 has no brace or bracket, and each of those would become an object, which takes many times its size.
    const most = containers.length + SPARE_OBJECTS;
    if (line.split(/[[{]/, most + 1).length > most) throw new Error('too many objects');
    outputs = (JSON.parse(line) as unknown[]).map((output) => outputSchema.parse(output));
  } catch {
    // The parser's message would quote the output, which may hold a secret.
    throw new Error("the node's answer is malformed");
  }
  if (
    outputs.some((output) => 'base64' in output && Buffer.byteLength(output.base64, 'base64') > maxBytesEach)
  )
    throw new Error("the node's answer is too long");
  return outputs;
}
