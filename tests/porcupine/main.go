// Reads row histories with Basalt's verdicts, one JSON object a line, and has Porcupine judge each.
// It fails on a disagreement, on a history that either leaves undecided, and on a one-sided set.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

const (
	patience     = time.Minute
	failuresMax  = 5
	rarestShare  = 0.2
	historiesMin = 1000
)

type sample struct {
	Name    string
	Kind    string
	Verdict string
	Calls   []call
}

type tally struct{ legal, illegal, calls int }

func (counts *tally) add(history sample) {
	counts.calls += len(history.Calls)
	if history.Verdict == "legal" {
		counts.legal++
	} else {
		counts.illegal++
	}
}

func (counts *tally) print(kind string) {
	fmt.Printf("%-16s %7d %7d %9d\n", kind, counts.legal, counts.illegal, counts.calls)
}

var verdicts = map[porcupine.CheckResult]string{
	porcupine.Ok:      "legal",
	porcupine.Illegal: "illegal",
	porcupine.Unknown: "unknown",
}

func main() {
	log.SetFlags(0)
	input := json.NewDecoder(os.Stdin)
	input.DisallowUnknownFields()
	byKind, kinds, all, failures := map[string]*tally{}, []string{}, tally{}, 0
	for failures < failuresMax && input.More() {
		var history sample
		if err := input.Decode(&history); err != nil {
			log.Fatalf("cannot read a history: %v", err)
		}
		result := porcupine.CheckOperationsTimeout(rowModel, operations(history.Calls), patience)
		if verdicts[result] != history.Verdict || result == porcupine.Unknown {
			failures++
			log.Printf("%s (%s): Basalt says %s, and Porcupine %s\n%s", history.Name, history.Kind,
				history.Verdict, verdicts[result], describe(history.Calls))
			continue
		}
		if byKind[history.Kind] == nil {
			byKind[history.Kind], kinds = &tally{}, append(kinds, history.Kind)
		}
		byKind[history.Kind].add(history)
		all.add(history)
	}

	fmt.Printf("%-16s %7s %7s %9s\n", "agreed on", "legal", "illegal", "calls")
	slices.Sort(kinds)
	for _, kind := range kinds {
		byKind[kind].print(kind)
	}
	all.print("all")
	total := all.legal + all.illegal
	switch {
	case failures > 0:
		log.Fatalf("FAILED: no agreement on at least %d histories", failures)
	case total < historiesMin || float64(min(all.legal, all.illegal)) < rarestShare*float64(total):
		log.Fatal("FAILED: too few histories, or too few of one verdict, to mean anything")
	}
	fmt.Printf("Porcupine agrees on all %d histories\n", total)
}
