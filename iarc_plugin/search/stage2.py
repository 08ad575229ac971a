from __future__ import annotations

import numpy as np

from iarc_plugin.search.genetic import cross, fittest, losses, pick
from iarc_plugin.search.stage1 import cause_that_fits

P = dict(gens=6, K=8, mu=4, kappa=0.3, skip=1.1, w0=0.3, w1=0.04, ndrop=4, nmove=10, nadd=4, ncross=2, aim=0.1, centre=1, push=1.0)


class Evolution:
    def __init__(self, space, near, seed, effort, quick):
        self.space, self.near, self.quick, self.effort = space, near, quick, effort
        self.rng = np.random.default_rng(seed)
        rows, _, width = space.origin.shape
        self.best = np.zeros((rows, 1, width))
        self.best_cost = np.full((rows, 1), np.inf)
        self.seen = []

    def evaluate(self, genes, wanted=True):
        values, cost, breach = self.space.decode(genes)
        wanted = wanted & (cost < self.best_cost * P["skip"])
        loss = losses(self.space.query, values, wanted, self.quick)
        loss = np.where(breach > 0, loss.clip(min=0) + breach + 1e-6, loss)
        valid = np.where(loss <= 0, cost, np.inf)
        top = valid.argmin(axis=1)[:, None]
        better = pick(valid, top) < self.best_cost
        self.best = np.where(better[..., None], pick(genes, top), self.best)
        self.best_cost = np.where(better, pick(valid, top), self.best_cost)
        self.best_loss = np.where(better, pick(loss, top), getattr(self, "best_loss", 0.0))
        self.seen.append((genes, values, valid))
        return cost, loss

    def run(self):
        space, rng, normal = self.space, self.rng, self.space.normal
        rows, _, d = space.origin.shape
        nb = self.near.nearest(space.origin[:, 0], P["K"])
        extra = np.broadcast_to(np.vstack([normal.centre, self.near.pool[rng.integers(len(self.near.pool), size=3)]]), (rows, 4, d))
        donors = space.genes_of(np.concatenate([nb, extra], axis=1))
        sw = space.switches
        toward = np.where(sw, donors[:, :1], donors[:, : P["K"]].mean(axis=1, keepdims=True))
        centre = donors[:, P["K"], None]
        eye = np.eye(d)
        seeds = np.concatenate([0 * toward, toward * eye, centre * eye, donors[:, :2], toward, centre], axis=1)
        wanted = seeds.any(axis=-1); wanted[:, 0] = True
        if not P["centre"]: wanted[:, 1 + d : 1 + 2 * d] = False
        cost, loss = self.evaluate(seeds, wanted)
        cost0, loss0 = cost[:, :1], loss[:, :1]
        eff = np.nan_to_num((loss0 - loss[:, 1 : 1 + 2 * d]) / np.maximum(cost[:, 1 : 1 + 2 * d] - cost0, 1e-3), nan=-1e30, neginf=-1e30).reshape(rows, 2, d)
        direction = np.where(eff[:, :1] >= eff[:, 1:], toward, centre)
        eff = eff.max(axis=1, keepdims=True)
        rank = (-eff).argsort(axis=-1, kind="stable").argsort(axis=-1)
        sizes = np.unique(np.minimum(np.round(np.r_[1, 2, 3, 4, 6, 9, 14 * 1.6 ** np.arange(12)]), d))
        pre = direction * (rank < sizes[:, None])
        def scaled(g, t): return np.where(sw, g, g * t)
        g1 = np.concatenate([scaled(pre, t) for t in (0.3, 0.6, 1.0)] + [scaled(self.best, np.array([0.3, 0.5, 0.7, 0.85])[:, None])], axis=1)
        c1, l1 = self.evaluate(g1)
        G, C, L = np.concatenate([seeds, g1], 1), np.concatenate([cost, c1], 1), np.concatenate([loss, l1], 1)
        lam = np.where(np.isfinite(self.best_cost), (self.best_cost - cost0) / (loss0 - self.best_loss), 10.0)
        lam = np.nan_to_num(lam).clip(1e-6)
        promise = np.maximum(eff, 0) / np.maximum(eff.max(axis=-1, keepdims=True), 1e-12) + 0.1
        promise = promise * (direction != 0)
        gens = round(P["gens"] * self.effort)
        for gen in range(gens):
            w = P["w0"] * (P["w1"] / P["w0"]) ** (gen / (gens - 1))
            F = C + lam * (L + P["kappa"] * np.abs(L))
            F = np.where(np.isnan(F) | ((L >= loss0) & (L > 0)), np.inf, F)
            top = fittest(F, P["mu"])
            E, EC, EL = pick(G, top), pick(C, top), pick(L, top)
            size = np.maximum(EC - cost0, 1e-9)
            t = np.nan_to_num(1 + lam * EL / size, nan=1).clip(0.5, 1.6)
            Q = scaled(E, t[..., None])
            lead = Q[:, :1]
            line = np.concatenate([scaled(lead, 1 + w * np.array([-0.5, 0.5, 0])[:, None]), scaled(self.best, 1 - w * np.array([0.25])[:, None])], 1)
            nd, nm, na, nc = P["ndrop"], P["nmove"], P["nadd"], P["ncross"]
            n = nd + nm + na
            par = Q[:, (rng.random(n) ** 2 * P["mu"]).astype(int)]
            U = space.units
            mass = np.abs(par) * U
            total = mass.sum(-1, keepdims=True)
            active = par != 0
            u = rng.random((n, d))
            key = np.concatenate([active[:, :nd] * u[:nd] / (mass[:, :nd] + 0.3 * total[:, :nd] + 1e-9), active[:, nd : nd + nm] * u[nd : nd + nm], ~active[:, nd + nm :] * promise * u[nd + nm :]], 1)
            hot = key.argmax(-1)[..., None] == np.arange(d)
            step = (w * P["push"] * rng.uniform(0.5, 1.5, (n, 1))) * total / np.where(U > 0, U, np.inf)
            sign = np.resize([1, -1], nm)[:, None]
            new = np.concatenate([0 * par[:, :nd], np.sign(par[:, nd : nd + nm]) * np.maximum(np.abs(par[:, nd : nd + nm]) + sign * step[:, nd : nd + nm], 0), np.where(sw, direction, np.sign(direction) * np.maximum(step[:, nd + nm :], space.grid.step))], 1)
            kids = np.where(hot, new, par)
            a, b, c = rng.integers(P["mu"], size=(3, nc))
            kids = np.concatenate([kids, (Q[:, :1] + Q[:, 1:2]) / 2, Q.mean(1, keepdims=True), cross(Q[:, a], Q[:, b], rng)], 1)
            total = np.concatenate([total, np.broadcast_to((np.abs(lead) * U).sum(-1, keepdims=True), (rows, nc + 2, 1))], 1)
            kids = scaled(kids, np.nan_to_num(total / (np.abs(kids) * U).sum(-1, keepdims=True), nan=1).clip(0.5, 2) * (1 - P["aim"] * w))
            kids = np.concatenate([line, kids], 1)
            kc, kl = self.evaluate(kids)
            local = (kc[:, 1:2] - kc[:, :1]) / (kl[:, :1] - kl[:, 1:2])
            lam = np.where(np.isfinite(local) & (local > 0), np.sqrt(lam * local.clip(lam / 9, lam * 9)), lam)
            G, C, L = np.concatenate([E, kids], 1), np.concatenate([EC, kc], 1), np.concatenate([EL, kl], 1)
        return self
