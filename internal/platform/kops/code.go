package kops

import "github.com/quorate-etcd/quorate/internal/membership"

// Codes of check kops and check terraform. docs/kops.md explains each.
const (
	codeEvenMembers        membership.Code = "kops-even-members"
	codeGroupMissing       membership.Code = "kops-group-missing"
	codeGroupInvalid       membership.Code = "kops-group-invalid"
	codeGroupWithoutMember membership.Code = "kops-group-without-member"
	codeGroupEmpty         membership.Code = "kops-group-empty"
	codeGroupEmptied       membership.Code = "kops-group-emptied"
	codeNeedsTerraform     membership.Code = "kops-needs-terraform"
	codeSingleMember       membership.Code = "kops-single-member"
	codeSharedZone         membership.Code = "kops-shared-zone"
	codeNoGroups           membership.Code = "kops-no-groups"
	codeMemberDropped      membership.Code = "kops-member-dropped"
	codeVolumeReplaced     membership.Code = "kops-volume-replaced"
	codeMemberRegrouped    membership.Code = "kops-member-regrouped"
	codeClusterDropped     membership.Code = "kops-cluster-dropped"
	codeGrowFromOne        membership.Code = "kops-grow-from-one"
	codeNoStages           membership.Code = "kops-no-stages"
	codeEditNotUnderstood  membership.Code = "kops-not-understood"
	codePlanNotUnderstood  membership.Code = "terraform-not-understood"
	codeWrongCluster       membership.Code = "terraform-wrong-cluster"
	codeUntraceable        membership.Code = "terraform-untraceable"
)
