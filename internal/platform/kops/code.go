package kops

import (
	"github.com/quorate-etcd/quorate/internal/advice"
)

// Codes of check kops and check terraform. docs/kops.md explains each.
const (
	codeEvenMembers        advice.Code = "kops-even-members"
	codeGroupMissing       advice.Code = "kops-group-missing"
	codeGroupInvalid       advice.Code = "kops-group-invalid"
	codeGroupWithoutMember advice.Code = "kops-group-without-member"
	codeGroupEmpty         advice.Code = "kops-group-empty"
	codeGroupEmptied       advice.Code = "kops-group-emptied"
	codeNeedsTerraform     advice.Code = "kops-needs-terraform"
	codeSingleMember       advice.Code = "kops-single-member"
	codeSharedZone         advice.Code = "kops-shared-zone"
	codeNoGroups           advice.Code = "kops-no-groups"
	codeMemberDropped      advice.Code = "kops-member-dropped"
	codeVolumeReplaced     advice.Code = "kops-volume-replaced"
	codeMemberRegrouped    advice.Code = "kops-member-regrouped"
	codeClusterDropped     advice.Code = "kops-cluster-dropped"
	codeGrowFromOne        advice.Code = "kops-grow-from-one"
	codeNoStages           advice.Code = "kops-no-stages"
	codeEditNotUnderstood  advice.Code = "kops-not-understood"
	codePlanNotUnderstood  advice.Code = "terraform-not-understood"
	codeWrongCluster       advice.Code = "terraform-wrong-cluster"
	codeUntraceable        advice.Code = "terraform-untraceable"
)
