/* The ways to draw a part's query. Each writes nothing if there is no data. */
#pragma once

#include "analyze/report/page.h"

void put_findings(struct page *page);
void put_source(struct page *page);
void put_table(struct page *page);
void put_long_table(struct page *page);
void put_call_tree(struct page *page);
void put_task_tree(struct page *page);
void put_wait_graph(struct page *page);
void put_lane_map(struct page *page);
void put_mesh(struct page *page);
void put_traffic(struct page *page);
