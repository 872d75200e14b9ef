import 'reflect-metadata';
import { Clock } from '@ebbtide/clock';
import { KubeClient } from '@ebbtide/controller-kit';
import { Bus, COMMANDS, EbbtideError, messageOf, parsePayload, type Command } from '@ebbtide/sdk';
import { Health, Leadership, Log, ServiceSettings } from '@ebbtide/service';
import '../apps/node-market/src/main';
import '../apps/scaler/src/main';
import { connectBus } from '../libs/service/src/nats';
import { definitions, type Definition } from './edges/start';
import { assemble } from './engine/injector';
import { Process } from './engine/loop';
import { note, world } from './world';

export function startServices(settings: ServiceSettings): Service[] {
  return definitions.map((definition) => new Service(definition, settings));
}

export interface Assembly extends Pick<Definition, 'name' | 'module' | 'settings' | 'commands'> {
  /** By injection token: the models that take the place of a process's real parts. */
  standIns?(): [unknown, unknown][];
}

/** One replica of a real service, started as `startService` would, and again whenever it ends. */
export class Service {
  readonly name: string;
  readonly host = { skewMs: 0 };
  process!: Process;
  private serving:
    | { leadership: Leadership; parts: object[]; handlers: Map<string, (request: object) => unknown> }
    | undefined;

  constructor(
    private readonly definition: Assembly,
    private readonly settings: ServiceSettings,
    /** Tells the replicas of one service apart in the history. */
    readonly label: string = definition.name,
  ) {
    this.name = definition.name;
    this.start(0);
  }

  crash(downMs: number): void {
    this.process.dead = true;
    this.serving = undefined;
    this.start(downMs);
  }

  /** Undefined until the replica serves. */
  part<T>(kind: abstract new (...parts: never[]) => T): T | undefined {
    return this.serving?.parts.find((each) => each instanceof kind) as T | undefined;
  }

  handles(subject: string): boolean {
    const { serving, definition } = this;
    if (!serving?.handlers.has(subject)) return false;
    return definition.commands === 'every-replica' || serving.leadership.holds;
  }

  /** Resolves to undefined if nobody listens, and never if the process dies first. */
  async take(subject: string, data: unknown): Promise<object | undefined> {
    const { process, serving } = this;
    const handler = serving?.handlers.get(subject);
    if (!handler || !serving || !this.handles(subject)) return undefined;
    return process.run(async () => {
      await world.loop.sleep(0);
      try {
        const request = parsePayload<object>(COMMANDS[subject as Command].request, data);
        const handle = (): unknown => handler(request);
        const isFenced = this.definition.commands === 'leader';
        return { response: await (isFenced ? serving.leadership.act(handle) : handle()) };
      } catch (error) {
        return {
          err: error instanceof EbbtideError ? error : { code: 'internal', message: messageOf(error) },
        };
      }
    });
  }

  private start(inMs: number): void {
    const process = (this.process = new Process(this.label, this.host));
    const failed = (error: unknown): void => {
      note(`${this.label} can't start: ${messageOf(error)}`);
      this.crash(1_000);
    };
    world.loop.after(inMs, () => void process.run(() => this.boot().catch(failed)), process);
  }

  private async boot(): Promise<void> {
    const { name, label, definition, settings } = this;
    const write = ({ error }: { error?: string }, message: string): void =>
      note(`${label}: ${message}${error ? `: ${error}` : ''}`);
    const log = { info() {}, warn: write, error: write } as unknown as Log;
    const health = { depend() {} } as unknown as Health;
    const api = new KubeClient({ server: `https://${world.hosting.name}` });
    const clock = new Clock();
    const leadership = new Leadership(name, settings, log, clock);
    const parts = await assemble(
      definition.module,
      new Map<unknown, unknown>([
        [definition.settings, settings],
        [ServiceSettings, settings],
        [Clock, clock],
        [Log, log],
        [Health, health],
        [KubeClient, api],
        [Leadership, leadership],
        [Bus, await connectBus(name, settings, health)],
        ...(definition.standIns?.() ?? []),
      ]),
    );
    for (const part of parts) await part.onModuleInit?.();
    const serving = { leadership, parts, handlers: new Map(parts.flatMap(handlersOf)) };
    if (definition.commands === 'every-replica') this.serving = serving;
    leadership.campaign(api, () => this.crash(1_000));
    await leadership.whenHeld();
    leadership.act(() => parts.forEach((part) => part.onLeading?.()));
    this.serving = serving;
    note(`${label} leads`);
  }
}

function handlersOf(part: object): [string, (request: object) => unknown][] {
  return Object.values(Object.getOwnPropertyDescriptors(Object.getPrototypeOf(part))).flatMap(({ value }) => {
    const [subject] =
      (typeof value === 'function' && Reflect.getMetadata('microservices:pattern', value)) || [];
    return subject ? [[subject, value.bind(part)]] : [];
  });
}
