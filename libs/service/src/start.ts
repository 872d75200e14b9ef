import 'reflect-metadata';
import { Clock } from '@ebbtide/clock';
import { KubeClient } from '@ebbtide/controller-kit';
import { listen } from '@ebbtide/sockets';
import { pollUntil, within } from '@ebbtide/concurrency';
import { Bus, messageOf, type ServiceName } from '@ebbtide/sdk';
import type { Environment } from '@ebbtide/settings';
import { Module, type Type } from '@nestjs/common';
import { ModulesContainer, NestFactory } from '@nestjs/core';
import { FastifyAdapter, type NestFastifyApplication } from '@nestjs/platform-fastify';
import type { FastifyReply } from 'fastify';
import { CommandInterceptor } from './command-interceptor';
import { BODY_LIMIT_BYTES, ErrorFilter } from './error-filter';
import { Health } from './health';
import { Leadership, type OnLeading } from './leadership';
import { Log } from './log';
import { commandServer, connectBus } from './nats';
import { checkPermissions } from './permission-check';
import { ServiceSettings } from './settings';

export interface ServiceDefinition<S extends ServiceSettings> {
  name: ServiceName;
  module: Type;
  settings: new (env: Environment) => S;
  /** Which replicas receive commands. Use `leader` if the handlers read the controllers' in-memory state. */
  commands: 'every-replica' | 'leader';
  /** Opens the service's own listeners instead of plain HTTP on `EBBTIDE_LISTEN`. Returns a function that drains them. */
  listen?: (app: NestFastifyApplication) => Promise<() => Promise<unknown>>;
  /** Awaited before a replica that manages all clusters joins the leader election. */
  beforeLeading?: (api: KubeClient, namespace: string) => Promise<void>;
}

const LEASE_CHECK_MS = 1_000;

@Module({})
class ServiceModule {}

/** Starts a service. If that fails, it prints the reason and exits. */
export async function startService<S extends ServiceSettings>(
  definition: ServiceDefinition<S>,
): Promise<void> {
  try {
    await new Service(definition).start();
  } catch (error) {
    process.stderr.write(`${definition.name} can't start. ${messageOf(error)}\n`);
    process.exit(1);
  }
}

class Service<S extends ServiceSettings> {
  private readonly settings: S;
  private readonly clock = new Clock();
  private readonly log: Log;
  private readonly health: Health;
  private readonly leadership: Leadership;
  /** The graceful part of a shutdown. It may be cut short, since the next process needs nothing from this one. */
  private drain: () => Promise<unknown> = () => Promise.resolve();

  constructor(private readonly definition: ServiceDefinition<S>) {
    this.settings = new definition.settings(process.env);
    this.log = new Log(definition.name, this.settings.logLevel);
    this.health = new Health(definition.name, this.log);
    this.leadership = new Leadership(definition.name, this.settings, this.log, this.clock);
  }

  async start(): Promise<void> {
    const { definition, settings, log, health, leadership } = this;
    process.on('SIGTERM', () => void this.stop(0));
    if (settings.opsListen) await listen(health.createServer(), settings.opsListen);
    const api = new KubeClient(settings.hostKubeconfig);
    checkPermissions(api, definition.name, settings, health);
    health.depend('lease', () => leadership.problem);
    const app = await this.createApp(api, await connectBus(definition.name, settings, health));
    const server = commandServer(definition.name, settings);
    const commands = app.connectMicroservice({ strategy: server }, { inheritAppConfig: true });
    const http = app.getHttpAdapter().getInstance();
    // This can always pass: a service listens only after its informers have synced and it has subscribed to commands.
    http.get('/healthz', () => ({ ok: true }));
    await app.init();
    await http.ready();

    const takesCommands = settings.join !== 'none';
    if (!takesCommands)
      log.warn({}, 'EBBTIDE_JOIN is empty, so this service only observes clusters, and handles no commands');
    else if (definition.commands === 'every-replica') await commands.listen();
    else server.connectAhead();
    const drainListeners = await (definition.listen ?? this.listenOnHttp.bind(this))(app);

    this.drain =
      definition.commands === 'leader'
        ? () => Promise.all([server.close().then(() => leadership.resign()), drainListeners()])
        : () => Promise.all([server.close(), leadership.resign(), drainListeners()]);
    void this.markServing();
    log.info({}, 'Started');

    if (settings.join === 'all' && definition.beforeLeading) {
      log.info({}, 'Waiting for the gateway to create the Lease for leader election');
      await definition.beforeLeading(api, settings.namespace);
    }
    leadership.campaign(api, () => {
      log.error({}, 'Another replica has taken the Lease, so this one exits and will restart as a standby');
      void this.stop(1);
    });
    await leadership.whenHeld();
    leadership.act(() => callOnLeading(app));
    if (!takesCommands || definition.commands !== 'leader') return log.info({}, 'Leading');
    // A leader that can't renew its Lease unsubscribes, so that it does not receive commands meant for the next leader.
    while (health.stage !== 'stopping') {
      await commands.listen();
      log.info({}, 'Leading');
      await pollUntil(() => !leadership.holds, { timeoutMs: Infinity, intervalMs: LEASE_CHECK_MS });
      await server.close();
      server.connectAhead();
      await leadership.whenHeld();
    }
  }

  /**
   * If only the leader answers commands, the service is of no use before it has one. That takes a whole Lease duration
   * when the last leader could not release the Lease, as after `helm uninstall`, which removes its permissions first.
   */
  private async markServing(): Promise<void> {
    if (this.definition.commands === 'leader')
      await pollUntil(() => this.leadership.hasSeenLeader, { timeoutMs: Infinity });
    if (this.health.stage === 'starting') this.health.stage = 'serving';
  }

  private async createApp(api: KubeClient, bus: Bus): Promise<NestFastifyApplication> {
    const { definition, settings, log, leadership } = this;
    const providers = [
      { provide: definition.settings, useValue: settings },
      { provide: ServiceSettings, useValue: settings },
      { provide: Clock, useValue: this.clock },
      { provide: Log, useValue: log },
      { provide: Bus, useValue: bus },
      { provide: KubeClient, useValue: api },
      { provide: Health, useValue: this.health },
      { provide: Leadership, useValue: leadership },
    ];
    const errors = new ErrorFilter(log);
    const app = await NestFactory.create<NestFastifyApplication>(
      { module: ServiceModule, global: true, imports: [definition.module], providers, exports: providers },
      new FastifyAdapter({
        bodyLimit: BODY_LIMIT_BYTES,
        routerOptions: { maxParamLength: 16_384 },
        frameworkErrors: (error: unknown, _: unknown, reply: FastifyReply) => errors.answer(error, reply),
      }),
      { logger: log.forNest(), abortOnError: false },
    );
    return app
      .useGlobalFilters(errors)
      .useGlobalInterceptors(
        new CommandInterceptor(definition.commands === 'leader' ? leadership : undefined, bus),
      );
  }

  private async listenOnHttp(app: NestFastifyApplication): Promise<() => Promise<unknown>> {
    const server = app.getHttpServer();
    await listen(server, this.settings.listen);
    return () => new Promise((resolve) => server.close(resolve));
  }

  private async stop(status: number): Promise<void> {
    if (this.health.stage === 'stopping') return;
    this.health.stage = 'stopping';
    this.log.info({}, 'Stopping');
    await within(this.settings.drainTimeoutMs, this.drain()).catch((error: unknown) =>
      this.log.warn({ error: messageOf(error) }, 'The graceful shutdown failed'),
    );
    await this.leadership.resign();
    process.exit(status);
  }
}

function callOnLeading(app: NestFastifyApplication): void {
  const parts = [...app.get(ModulesContainer).values()].flatMap(({ providers }) => [...providers.values()]);
  for (const instance of new Set(parts.map(({ instance }) => instance as Partial<OnLeading> | undefined)))
    instance?.onLeading?.();
}
