import 'reflect-metadata';
import { Clock } from '@ebbtide/clock';
import { KubeClient } from '@ebbtide/controller-kit';
import { Bus } from '@ebbtide/sdk';
import { Health, Leadership, Log, ServiceSettings } from '@ebbtide/service';
import { expect, it } from '@jest/globals';
import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module';
import { NodeMarketSettings } from './settings';

const GLOBALS = [NodeMarketSettings, ServiceSettings, Clock, Log, Bus, KubeClient, Health, Leadership];

function compile(globals: unknown[]) {
  const providers = globals.map((provide: any) => ({ provide, useValue: {} }));
  return NestFactory.createApplicationContext(
    { module: AppModule, global: true, providers, exports: providers },
    { preview: true, logger: false, abortOnError: false },
  );
}

it('resolves the dependencies of every provider', async () => {
  await expect(compile(GLOBALS)).resolves.toBeDefined();
  await expect(compile(GLOBALS.filter((each) => each !== Bus))).rejects.toThrow("can't resolve dependencies");
});
