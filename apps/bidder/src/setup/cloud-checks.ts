import { Clock } from '@ebbtide/clock';
import { cloudOf } from '../choose-driver';
import { whyOverCeiling } from '../cloud/ceilings';
import type { CloudConfig } from '../config';
import type { Finding } from './machine-checks';

/** Checks the token, the region and the ceiling on price. It only reads, so it can't tell whether the token may create. */
export async function checkCloud(config: CloudConfig): Promise<Finding> {
  const { region, maxDroplets, maxPricePerHour } = config.digitalocean;
  const cloud = cloudOf(config, new Clock());
  try {
    const prices = (await cloud.sizes()).map(({ pricePerHour }) => pricePerHour);
    await cloud.list();
    const ceilings = { machines: maxDroplets, pricePerHour: maxPricePerHour };
    const affordable = prices.filter((price) => !whyOverCeiling([price], ceilings)).length;
    if (affordable === 0) {
      const cheapest = Number(Math.min(...prices).toFixed(5));
      return {
        level: 'fault',
        text: `The cheapest droplet in ${region} costs $${cheapest} an hour, which is above --max-price-per-hour.`,
      };
    }
    return {
      level: 'ok',
      text: `The API token can list droplets. ${affordable} sizes in ${region} are within the ceiling on price.`,
    };
  } catch (error) {
    return { level: 'fault', text: (error as Error).message };
  }
}
