/* Points are taken out from the last to the first. Each is then the weighted mean of what its earlier
 * neighbours say of it, and leaves links between those in its place (the star-mesh transform). Going forwards
 * again gives the levels, and just those covariances that the next point needs. */
#include "analysis/levels.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

/* To an earlier point. A weight of 0 only asks for the covariance. */
typedef struct edge {
    size_t to;
    double weight, weighted_rise, covariance;
} edge;

typedef struct point {
    edge *edges;
    size_t count;
    double weight;
} point;

static edge *edge_of(point *points, size_t later, size_t earlier) {
    point *at = &points[later];
    for (size_t i = 0; i < at->count; i++) {
        if (at->edges[i].to == earlier) {
            return &at->edges[i];
        }
    }
    KB_APPEND(at->edges, at->count, (edge){.to = earlier});
    return &at->edges[at->count - 1];
}

static void join(point *points, size_t from, size_t to, double weight, double weighted_rise) {
    edge *link = edge_of(points, from < to ? to : from, from < to ? from : to);
    link->weight += weight;
    link->weighted_rise += from < to ? weighted_rise : -weighted_rise;
}

static void take_out(point *points, size_t index) {
    point *star = &points[index];
    for (size_t i = 0; i < star->count; i++) {
        star->weight += star->edges[i].weight;
    }
    const double scale = 1 / star->weight;
    for (size_t i = 0; i < star->count; i++) {
        for (size_t j = 0; j < i; j++) {
            const edge a = star->edges[i], b = star->edges[j];
            join(points, a.to, b.to, a.weight * b.weight * scale,
                 (a.weighted_rise * b.weight - b.weighted_rise * a.weight) * scale);
        }
    }
}

static double covariance(point *points, const kb_level_of *levels, size_t a, size_t b) {
    return a == b ? levels[a].variance : edge_of(points, a > b ? a : b, a > b ? b : a)->covariance;
}

static void put_back(point *points, kb_level_of *levels, size_t index) {
    const point *star = &points[index];
    kb_level_of *own = &levels[index];
    const double scale = 1 / star->weight;
    own->variance = scale;
    for (size_t i = 0; i < star->count; i++) {
        edge *a = &star->edges[i];
        for (size_t j = 0; j < star->count; j++) {
            a->covariance +=
                star->edges[j].weight * scale * covariance(points, levels, a->to, star->edges[j].to);
        }
        own->level += (a->weight * levels[a->to].level + a->weighted_rise) * scale;
        own->variance += a->weight * scale * a->covariance;
    }
}

static double variance_between(point *points, const kb_level_of *levels, size_t a, size_t b) {
    return fmax(0, levels[a].variance + levels[b].variance - 2 * covariance(points, levels, a, b));
}

/* The reduced chi-squared, or 1 if that is less. Runners may really differ in a ratio. */
static double disagreement(const kb_link *links, size_t link_count, const kb_level_of *levels, size_t count) {
    double squares = 0;
    for (const kb_link *link = links; link < links + link_count; link++) {
        squares += pow(levels[link->to].level - levels[link->from].level - link->rise, 2) / link->variance;
    }
    return link_count >= count ? fmax(1, squares / (double)(link_count + 1 - count)) : 1;
}

kb_level_of *kb_levels_fit(const kb_link *links, size_t link_count, size_t count, size_t origin) {
    point *points = kb_alloc(count, sizeof *points);
    kb_level_of *levels = kb_alloc(count, sizeof *levels);
    for (const kb_link *link = links; link < links + link_count; link++) {
        join(points, link->from, link->to, 1 / link->variance, link->rise / link->variance);
    }
    for (size_t i = count; i-- > 1;) {
        join(points, i - 1, i, 0, 0);
        if (i > origin) {
            join(points, origin, i, 0, 0);
        }
        take_out(points, i);
    }
    for (size_t i = 1; i < count; i++) {
        put_back(points, levels, i);
    }
    const double scale = disagreement(links, link_count, levels, count);
    for (size_t i = count; i-- > origin;) {
        levels[i] = (kb_level_of){levels[i].level - levels[origin].level,
                                  scale * variance_between(points, levels, i, origin),
                                  i > origin ? scale * variance_between(points, levels, i, i - 1) : 0};
    }
    for (size_t i = 0; i < count; i++) {
        free(points[i].edges);
    }
    free(points);
    return levels;
}
