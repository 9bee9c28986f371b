// SPDX-License-Identifier: MIT
/* Each measurement prints "name value" lines, and returns an exit status. */
#pragma once

#include <rmtool.h>

int measure_page(char **words);
int measure_steady(char **words);
int measure_submissions(char **words);
int measure_copies(char **words);
int measure_cuda_calls(char **words);
int measure_cuda_latency(char **words);
int measure_tracing(char **words);
int measure_paced_launches(char **words);
int measure_runs(char **words);
int measure_footprints(char **words);

/* How often this thread has allocated memory. */
extern _Thread_local size_t allocations;

/* Sorts them. */
double median(double *values, size_t count);
void print_figure(const char *name, double value);
/* Both, and their ratio. */
void print_pair(const char *name, double ours, double theirs);
/* Returns the exit status. */
int report(const struct rmt_error *err);
/* Runs it in a child that any system call but its exit would kill. */
bool makes_system_calls(void (*run)(void *context), void *context);
