/* Two long chains that share values, such as two running totals of one series, advance together.

   Otherwise the first chain's sweep would store every shared value for the second. So the graph is
   cut in the order of the program, and all that is alive at a cut is stored. NumPy holds that too. */

/* The vertices between two cuts, and those among which a cut looks for the fewest values. */
enum { WAVE = DEEPEST, WAVE_SLACK = 24 };

static int alive_at(const Graph *graph, const int *last_readers, int cut, char *marks) {
    int count = 0;
    for (int number = 0; number <= cut; number++) {
        if (graph->vertices[number].kind != MAP_NODE || last_readers[number] <= cut) continue;
        if (marks && !marks[number]) marks[number] = AT_A_CUT;
        count++;
    }
    return count;
}

/* Mark the cuts for a step that stores too much. False if it does not, or if no cut would help. */
static int cut_into_waves(const Graph *graph, const Step *step, const int *last_readers, char *marks) {
    int first = graph->count, last = 0, is_cut = 0;
    for (const Output *output = step->outputs; output < step->outputs + step->output_count; output++)
        first = least(first, output->vertex), last = most(last, output < step->outputs + MOST_ROOTS ? 0 : last_readers[output->vertex]);
    for (int cut = last; cut > first; cut -= WAVE) {
        int fewest = graph->count, from = cut;
        for (int other = from; other < least(from + WAVE_SLACK, graph->count); other++) {
            int count = alive_at(graph, last_readers, other, NULL);
            if (count < fewest) fewest = count, cut = other;
        }
        if (2 * fewest < step->output_count) is_cut |= alive_at(graph, last_readers, cut, marks) > 0;
    }
    return is_cut;
}

/* The marks of `wanted` and those of the cuts, in memory to be freed. NULL if there are no cuts. */
static char *marks_for_waves(const Steps *plan, const char *wanted) {
    const Graph *graph = &plan->graph;
    char *marks = NULL;
    int *last_readers = NULL, is_cut = 0;
    for (const Step *step = plan->steps; step; step = step->next) {
        if (step->output_count <= MOST_ROOTS || step->output_count * bytes_of(graph->vertices + step->outputs[MOST_ROOTS].vertex) <= MUCH_MEMORY) continue;
        if (!marks) {
            marks = malloc(graph->count), last_readers = calloc(graph->count, sizeof(int));
            if (!marks || !last_readers) break;
            memcpy(marks, wanted, graph->count);
            for (int number = 0; number < graph->count; number++)
                for (int n = 0; n < graph->vertices[number].count; n++)
                    if (operands_of(graph, number)[n] >= 0) last_readers[operands_of(graph, number)[n]] = number;
        }
        is_cut |= cut_into_waves(graph, step, last_readers, marks);
    }
    free(last_readers);
    if (!is_cut) free(marks);
    return is_cut ? marks : NULL;
}
