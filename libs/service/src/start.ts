import 'reflect-metadata';
import { listen } from '@ebbtide/host';
import { Bus, messageOf } from '@ebbtide/sdk';
import type { Environment } from '@ebbtide/settings';
import { Module, type Type } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Transport, type MicroserviceOptions } from '@nestjs/microservices';
import { FastifyAdapter, type NestFastifyApplication } from '@nestjs/platform-fastify';
import type { FastifyReply } from 'fastify';
import { envelopeReader } from './envelope';
import { BODY_LIMIT_BYTES, ErrorFilter } from './error-filter';
import { HealthController } from './health.controller';
import { Log } from './log';
import { ServiceSettings } from './settings';

export interface ServiceDefinition<S extends ServiceSettings> {
  name: string;
  module: Type;
  settings: new (env: Environment) => S;
  /** Opens the service's own listeners, in place of plain HTTP on `EBBTIDE_LISTEN`. */
  listen?: (app: NestFastifyApplication) => Promise<void>;
}

@Module({ controllers: [HealthController] })
class ServiceModule {}

/** Starts a service, or says in words why it can't and exits. */
export async function startService<S extends ServiceSettings>(
  definition: ServiceDefinition<S>,
): Promise<void> {
  // Nothing is held in memory that a successor needs. A handler only keeps the exit from splitting a step.
  process.on('SIGTERM', () => process.exit(0));
  try {
    await start(definition);
  } catch (error) {
    process.stderr.write(`${definition.name} can't start. ${messageOf(error)}\n`);
    process.exit(1);
  }
}

async function start<S extends ServiceSettings>(definition: ServiceDefinition<S>): Promise<void> {
  const { name } = definition;
  const settings = new definition.settings(process.env);
  const { join } = settings;
  const log = new Log(name, settings.logLevel);
  const bus = await Bus.connect({ url: settings.natsUrl, token: settings.natsToken, name });
  const providers = [
    { provide: definition.settings, useValue: settings },
    { provide: ServiceSettings, useValue: settings },
    { provide: Log, useValue: log },
    { provide: Bus, useValue: bus },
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
  app.useGlobalFilters(errors);
  const commands = app.connectMicroservice<MicroserviceOptions>(
    {
      transport: Transport.NATS,
      options: {
        servers: settings.natsUrl,
        token: settings.natsToken,
        // One that runs a single cluster gets its own copy of each command, and so takes none from the others.
        queue: typeof join === 'string' ? name : `${name}.${join.namespace}.${join.name}`,
        maxReconnectAttempts: -1,
        reconnectTimeWait: 250,
        deserializer: envelopeReader,
      },
    },
    { inheritAppConfig: true },
  );
  await app.init();
  await app.getHttpAdapter().getInstance().ready();
  if (join === 'none')
    log.warn({}, 'EBBTIDE_JOIN is empty, so this service only observes, and takes no command');
  else await commands.listen();
  await (definition.listen?.(app) ?? listen(app.getHttpServer(), settings.listen));
  log.info({}, 'Started');
}
