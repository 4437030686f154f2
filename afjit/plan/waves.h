/* Two long chains that share values, such as two running totals of one series, advance together.

   Otherwise every shared value would be stored for the second chain. So the graph is cut in the
   order of the program, and all that is alive at a cut is stored. NumPy holds that too. */

/* The vertices between two cuts, and those among which a cut looks for the fewest values. */
enum { WAVE = DEEPEST, WAVE_SLACK = 24 };

/* For each vertex: its last reader, and the steps from the one that stores it to the last that reads it. */
typedef struct {
    int last_reader, born, dies;
} Life;

static int alive_at(const Graph *graph, const Life *lives, int cut, char *marks) {
    int count = 0;
    for (int number = 0; number <= cut; number++) {
        if (graph->vertices[number].kind != MAP_NODE || lives[number].last_reader <= cut) continue;
        if (marks && !marks[number]) marks[number] = AT_A_CUT;
        count++;
    }
    return count;
}

static void find_lives(const Steps *plan, Life *lives) {
    const Graph *graph = &plan->graph;
    int place = 1;
    for (int number = 0; number < graph->count; number++)
        for (int n = 0; n < graph->vertices[number].count; n++)
            if (operands_of(graph, number)[n] >= 0) lives[operands_of(graph, number)[n]].last_reader = number;
    for (const Step *step = plan->steps; step; step = step->next, place++) {
        for (int n = 0; n < step->output_count; n++) if (!plan->fates[step->outputs[n].vertex].kept) lives[step->outputs[n].vertex].born = place;
        for (int n = 0; n < step->slot_count; n++) if (step->slots[n].vertex >= 0) lives[step->slots[n].vertex].dies = place;
    }
}

/* If too many values wait between a step and the next, mark cuts from the first of them on. */
static int cut_into_waves(const Graph *graph, const Life *lives, int place, char *marks) {
    int first = graph->count, last = 0, waiting = 0, is_cut = 0;
    double bytes = 0;
    for (int number = 0; number < graph->count; number++) {
        if (!lives[number].born) continue;
        last = most(last, lives[number].last_reader);
        if (lives[number].born > place || lives[number].dies <= place) continue;
        first = least(first, number);
        waiting++, bytes += bytes_of(graph->vertices + number);
    }
    for (int cut = last; cut > first && waiting > MOST_ROOTS && bytes > MUCH_MEMORY; cut -= WAVE) {
        int fewest = graph->count;
        /* Beyond a write or a reduction, the chains have parted. */
        while (cut > first && graph->vertices[cut].kind > MAP_NODE) cut--;
        for (int other = cut, end = least(cut + WAVE_SLACK, graph->count); other < end && graph->vertices[other].kind <= MAP_NODE; other++) {
            int count = alive_at(graph, lives, other, NULL);
            if (count < fewest) fewest = count, cut = other;
        }
        if (2 * fewest < waiting) is_cut |= alive_at(graph, lives, cut, marks) > 0;
    }
    return is_cut;
}

/* The step after which the most stored values wait. */
static int fullest_step(const Steps *plan, const Life *lives) {
    int fullest = 0, most_waiting = 0, waiting = 0, place = 1;
    for (const Step *step = plan->steps; step; step = step->next, place++) {
        for (int n = 0; n < step->slot_count; n++) {
            const Slot *slot = step->slots + n;
            if (slot->vertex >= 0 && slot->anchor < 0 && lives[slot->vertex].born) waiting += (lives[slot->vertex].born == place) - (lives[slot->vertex].dies == place);
        }
        if (waiting > most_waiting) most_waiting = waiting, fullest = place;
    }
    return fullest;
}

/* The marks of `wanted` and those of the cuts, in memory to be freed. NULL if there are no cuts. */
static char *marks_for_waves(const Steps *plan, const char *wanted) {
    const Graph *graph = &plan->graph;
    double bytes = 0;
    for (const Step *step = plan->steps; step; step = step->next)
        for (int n = 0; n < step->output_count; n++) bytes += bytes_of(graph->vertices + step->outputs[n].vertex);
    Life *lives = bytes > MUCH_MEMORY ? calloc(graph->count, sizeof(Life)) : NULL;
    char *marks = lives ? malloc(graph->count) : NULL;
    if (marks) memcpy(marks, wanted, graph->count), find_lives(plan, lives);
    if (marks && !cut_into_waves(graph, lives, fullest_step(plan, lives), marks)) free(marks), marks = NULL;
    free(lives);
    return marks;
}
